"""Opening a store under some settings, and closing it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

from spkengine.config import Config, StrPath
from spkengine.engine.roster import Roster
from spkengine.errors import ConfigError
from spkengine.model.choose import choose_model, choose_recipe
from spkengine.model.file import Model
from spkengine.model.recipe import Recipe
from spkengine.plugin.contracts import Plugin
from spkengine.plugin.registry import Registry
from spkengine.store import Store


class Opened:
    """The part of `Engine` that holds a store, its plugins and its settings."""

    def __init__(self, store: Store, config: Config, registry: Registry) -> None:
        """Use `Engine.open`."""
        self.config = config
        self._store = store
        self._registry = registry
        self._roster = Roster(store, registry, self._asked_recipe())
        if config.keep_speech not in (None, store.state().keep_speech):
            store.set_keep_speech(bool(config.keep_speech))

    @classmethod
    def open(
        cls,
        path: StrPath,
        *,
        backend: str | None = None,
        options: Mapping[str, Any] | None = None,
        config: Config | StrPath | None = None,
        plugins: Iterable[type[Plugin]] = (),
        create: bool = True,
        **settings: Any,
    ) -> Self:
        """Open the store at `path`, making it if it is missing and `create` is set.

        Args:
            backend: By default the store's own, or `gmm-ubm` for a new store.
            options: The backend's options.
            config: A `Config`, or the path of a TOML file.
            plugins: Plugin classes to use without installing them.
            settings: Any other field of `Config`. Arguments overrule `config`.
        """
        chosen, registry = (
            Config.load(config, backend=backend, options=options, **settings),
            Registry(plugins),
        )
        store = Store.open(
            path, (lambda: (choose_model(chosen, registry), not chosen.model)) if create else None
        )
        try:
            return cls(store, chosen, registry)
        except BaseException:
            store.close()
            raise

    def _asked_recipe(self) -> Recipe | None:
        """What the config asks for, if anything, which must be what made the store's voiceprints."""
        if not self.config.chooses_model:
            return None
        made = self._store.recipe()
        asked = choose_recipe(self.config, self._registry, made)
        differences = asked.differences(made)
        if self.config.model and not Model.load(self.config.model).learnt_the_same(self._store.model()):
            differences.append(f"the model is not {self.config.model}")
        if differences:
            raise ConfigError(
                f"in {self.path} {differences[0]}: to move everyone over, "
                "run `spkengine rebuild` (or Engine.rebuild) with these choices"
            )
        return asked

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Path]]:
        """Another process opens the same store."""
        settings = self.config.model_copy(update={"keep_speech": None})
        return partial(self.open, config=settings, plugins=self._registry.classes, create=False), (self.path,)

    def __repr__(self) -> str:
        return f"Engine.open({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self._store.path

    @property
    def backend(self) -> str:
        return self.recipe.backend.name

    @property
    def recipe(self) -> Recipe:
        """The plugins, versions and options that made the store's voiceprints."""
        return self._store.recipe()

    @property
    def revision(self) -> int:
        """A number that changes whenever anybody changes the store's people or its model."""
        return self._store.state().revision

    @property
    def model(self) -> Model:
        """The store's own copy of its model. `engine.model.save(path)` writes it as a file."""
        return self._store.model()
