"""The command: `python -m recipes.compact SPEAKERS OUT`."""

import logging
import sys
from collections.abc import Sequence

from spkengine.errors import SpkEngineError
from spkengine.files import Output

from .settings import parse


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        import torch

        from . import train, weights
    except ModuleNotFoundError as error:
        parse(arguments, has_gpu=True)  # So that --help needs no torch.
        sys.exit(f"error: {error.name} is missing: pip install -r recipes/compact/requirements.txt")

    settings = parse(arguments, torch.cuda.is_available())
    logging.basicConfig(format="%(message)s")
    logging.getLogger(__package__).setLevel(logging.INFO)
    try:
        inputs = settings.speakers, settings.noise, settings.impulses, settings.start
        output = Output(settings.out, inputs=inputs, replace=settings.replace)
        output.write(weights.saved(train.train(settings)))
    except SpkEngineError as error:
        sys.exit(f"error: {error}")
    except (MemoryError, RuntimeError) as error:
        # On a CPU, torch has no class of error for this.
        if isinstance(error, MemoryError | torch.cuda.OutOfMemoryError) or "DefaultCPUAllocator" in str(
            error
        ):
            sys.exit("error: out of memory: lower --bank, --batch or --seconds")
        raise
    except KeyboardInterrupt:
        print("Interrupted: nothing was written", file=sys.stderr)
        sys.exit(130)
    print(f"Wrote {settings.out}", file=sys.stderr)


if __name__ == "__main__":
    main()
