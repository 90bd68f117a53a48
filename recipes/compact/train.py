"""The training loop: additive-margin softmax over speakers, and a loss that keeps strangers in one place apart."""

import logging
import random
import time

import torch
import torch.nn.functional as F
from torch import Tensor

from spkengine.errors import ModelError

from . import weights
from .batches import Batches
from .corpus import read_impulses, read_noise, read_speakers
from .degrade import GROUP, Degrader
from .muon import Optimiser
from .network import DIMENSIONS, Network
from .settings import Settings
from .voices import SPEEDS, make_bank

_log = logging.getLogger(__name__)

_CLIPS_FOR_CENTRES = 200_000
_REPORTS = 20


def train(settings: Settings) -> Network:
    random.seed(settings.seed)
    torch.manual_seed(settings.seed)
    with torch.device(settings.device):
        network = Network().to(memory_format=torch.channels_last)
        if settings.start:
            weights.load(network, settings.start)
        batches, classes = _prepare(settings)
        centres = 0.02 * torch.randn(classes, DIMENSIONS)
        if settings.start:
            centres = _placed(centres, network, batches)
        _fit(network, centres.requires_grad_(), batches, settings)
    return network.eval()


def place_loss(unit: Tensor) -> Tensor:
    """The mean cosine of different people who share a place, which is what lets strangers in."""
    return ((unit.view(-1, GROUP, DIMENSIONS).sum(1).square().sum(1) - GROUP) / (GROUP * (GROUP - 1))).mean()


def _prepare(settings: Settings) -> tuple[Batches, int]:
    noise = read_noise(settings.noise) if settings.noise else None
    rooms, devices = read_impulses(settings.impulses) if settings.impulses else (None, None)
    speech = read_speakers(settings.speakers, settings.seconds)
    classes = len(speech.lengths) * len(SPEEDS)
    if settings.bank < 2 * classes:
        _log.warning(
            "The bank will miss many of the %d voices: raise --bank to %d or more", classes, 4 * classes
        )
    degrade = Degrader(noise, rooms, devices, speech.samples)
    _log.info("Making %d clips on %s", settings.bank, settings.device)
    clips, labels = make_bank(speech, settings.bank, min(256, settings.batch), spread=0.08)
    return Batches(clips, labels, degrade, settings.batch), classes


@torch.no_grad()
def _placed(centres: Tensor, network: Network, batches: Batches) -> Tensor:
    """Each class's centre where `network` already puts it, since random ones would undo what it has learnt."""
    _log.info("Placing the voices by the starting weights")
    network.eval()
    for frames, labels in batches.clean(_CLIPS_FOR_CENTRES):
        centres.index_add_(0, labels, F.normalize(network(frames)))
    return F.normalize(centres)


def _fit(network: Network, centres: Tensor, batches: Batches, settings: Settings) -> None:
    optimiser, began = Optimiser(network.train(), centres, settings.decay), time.monotonic()
    halved = centres.is_cuda and torch.cuda.is_bf16_supported(including_emulation=False)
    losses: list[Tensor] = []
    for step in range(settings.steps):
        done = step / settings.steps
        rate = settings.rate * min(done / 0.02 + 0.01, 1, (1 - done) / 0.7 + 0.005)
        margin = settings.margin * min(1, (0.6 if settings.start else 0) + 5 * done)
        frames, labels = batches.degraded()
        with torch.autocast("cuda", torch.bfloat16, enabled=halved):
            unit = F.normalize(network(frames).float())
        cosines = (unit @ F.normalize(centres).T).scatter_add(
            1, labels[:, None], torch.full((len(unit), 1), -margin)
        )
        wrong, alike = F.cross_entropy(32 * cosines, labels), place_loss(unit)
        optimiser.step(wrong + 5 * alike, rate)
        losses.append(torch.stack([wrong, alike]).detach())
        if step in (0, settings.steps - 1) or (step + 1) % -(-settings.steps // _REPORTS) == 0:
            _report(torch.stack(losses).mean(0), step + 1, settings.steps, time.monotonic() - began)
            losses.clear()


def _report(losses: Tensor, step: int, steps: int, seconds: float) -> None:
    if not losses.isfinite().all():
        raise ModelError(f"training diverged by step {step}: lower --rate")
    _log.info(
        "Step %d of %d, %.0f s: speaker loss %.2f, place loss %.3f", step, steps, seconds, *losses.tolist()
    )
