"""The encoders. Each finds keypoints of its own choosing, and says how much it doubts them.

A keypoint is a weighted mean of votes, so it moves with what it marks, and a few demonstrations
teach it for every place.
"""

import logging
import warnings
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from bc_policy.control.encoder import Encoder
from bc_policy.control.pictures import FRAMES, MM, SIDE
from bc_policy.control.sensors import CLOUD, COLOUR

DRAWS = 16  # uniform numbers that disturb one sample

_WIDTH = 32
_HALF_PICTURE_M = 0.25  # so that keypoints in pictures are about as large as those in clouds
_DEPTH_M = 0.1
_VOTE_M = 0.02
_HEIGHTS_M = (0.015, 0.05, 0.15)
_RADII_M = (0.015, 0.05)  # of a point's neighbours, in each round of messages
_SHIFT_M, _TURN_RAD, _STRETCH = 0.04, 0.25, 0.12
_HIDDEN_SHARE = 0.25  # of the samples have a part hidden
_BLIND_SHARE = 0.03  # and all of it
_FAINT = -30.0  # a logarithm; smaller weights would end as denormal numbers, which are slow
_DOUBT = 3.0  # the greatest logarithm of the doubt


class Disturbance(NamedTuple):
    """For each sample: a similarity of the plane, and a disc that is hidden, or all if `blind`."""

    linear: Tensor
    shift: Tensor
    disc: Tensor
    radius: Tensor
    tint: Tensor
    blind: Tensor

    @classmethod
    def of(cls, draws: Tensor) -> "Disturbance":
        even = 2 * draws - 1
        size, angle = (_STRETCH * even[:, 0]).exp(), _TURN_RAD * even[:, 1]
        cos, sin = size * angle.cos(), size * angle.sin()
        linear = torch.stack((cos, -sin, sin, cos), dim=1).reshape(-1, 2, 2)
        radius = (draws[:, 6] < _HIDDEN_SHARE) * 2 * _HALF_PICTURE_M * draws[:, 7] ** 2
        blind = draws[:, 6:7] < _BLIND_SHARE
        disc = 0.6 * _HALF_PICTURE_M * even[:, None, 4:6]
        return cls(
            linear,
            _SHIFT_M * even[:, None, 2:4],
            disc,
            radius[:, None] + 1e3 * blind,
            draws[:, 8:],
            blind,
        )

    def apply(self, places: Tensor) -> Tensor:
        return places @ self.linear + self.shift

    def hides(self, places: Tensor) -> Tensor:
        return (places - self.disc).norm(dim=2) < self.radius


def _grid(side: int) -> Tensor:
    line = ((torch.arange(side) + 0.5) / side * 2 - 1) * _HALF_PICTURE_M
    return torch.cartesian_prod(line, line).flip(1)


def _elect(votes: Tensor, places: Tensor, present: Tensor | float = 0.0) -> Tensor:
    """Each place votes, for each keypoint, with a score and an offset from itself."""
    votes = votes.unflatten(2, (-1, places.shape[-1] + 1))
    scores = 3 * votes[..., :1] + present
    weights = (scores - scores.amax(dim=1, keepdim=True).detach()).clamp(min=_FAINT).softmax(dim=1)
    return (weights * (places[..., None, :] + _VOTE_M * votes[..., 1:])).sum(dim=1)


class PictureEncoder(nn.Module):
    """A convolutional network over the channels of all pictures."""

    def __init__(self, kinds: list[str], examples: list[Tensor], keypoints: int) -> None:
        super().__init__()
        self._kinds = kinds
        channels = sum(3 if kind == COLOUR else 1 for kind in kinds)
        self._depths = [float(frames.median()) for frames in examples]
        self.first = nn.Sequential(
            nn.Conv2d(channels, _WIDTH // 2, 4, 2, 1),
            nn.ReLU(),
            nn.Conv2d(_WIDTH // 2, _WIDTH, 4, 2, 1),
            nn.ReLU(),
        )
        self.wider = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 3, 1, gap, gap) for gap in (1, 2))
        self.votes = nn.Linear(_WIDTH, 3 * keypoints)
        self.pixels, self.cells = nn.Buffer(_grid(SIDE)), nn.Buffer(_grid(SIDE // 4))
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, frames: list[Tensor], disturbed: Disturbance | None) -> tuple[Tensor, Tensor]:
        channels = [
            frame.permute(0, 3, 1, 2) / 64 - 1.5
            if kind == COLOUR
            else ((frame[:, None] - depth) * (MM / _DEPTH_M)).clamp(-3, 3)
            for frame, kind, depth in zip(frames, self._kinds, self._depths)
        ]
        picture = torch.cat(channels, dim=1)
        if disturbed:
            picture = self._disturbed(picture, disturbed)
        hidden = self.first(picture.contiguous(memory_format=torch.channels_last))
        for layer in self.wider:
            hidden = hidden + layer(hidden).relu()
        hidden = hidden.flatten(2).transpose(1, 2)
        keypoints = _elect(self.votes(hidden), self.cells)
        return disturbed.apply(keypoints) if disturbed else keypoints, hidden.mean(dim=1)

    def _disturbed(self, picture: Tensor, how: Disturbance) -> Tensor:
        """The disc takes the colour of one of the picture's pixels, or else any colour."""
        places, tint = how.apply(self.pixels), how.tint.repeat(1, picture.shape[1])
        grid = (places / _HALF_PICTURE_M).reshape(-1, SIDE, SIDE, 2)
        flat = functional.grid_sample(picture, grid, "bilinear", "border", False).flatten(2)
        own = flat[torch.arange(len(flat)), :, (tint[:, 0] * (SIDE**2 - 1)).long()]
        tints = tint[:, 2 : 2 + flat.shape[1]] - 0.5
        cover = torch.where(tint[:, 1:2] < 0.5, own, 6 * tints.flip(1))
        flat = torch.where(how.hides(places)[:, None], cover[..., None], flat)
        return (flat + 0.3 * tints[..., None]).reshape(picture.shape)


class CloudEncoder(nn.Module):
    """A graph network, whose result depends neither on the points' order nor on their number.

    Each point hears the mean of its neighbours, weighted by distance, and then of all points.
    """

    def __init__(self, examples: list[Tensor], keypoints: int) -> None:
        super().__init__()
        points = torch.cat(examples, dim=1).flatten(0, 1)
        # Heights count from the lowest things, as the arm may be most of the points.
        shares = points.nanquantile(torch.tensor((0.5, 0.02)), dim=0)
        self.centre = nn.Buffer(torch.cat((shares[0, :2], shares[1, 2:])))
        self.heights = nn.Buffer(torch.tensor(_HEIGHTS_M))
        self.first = nn.Linear(len(_HEIGHTS_M), _WIDTH)
        self.rounds = nn.ModuleList(_two_layers(2 * _WIDTH + 4) for _ in _RADII_M)
        self.middle, self.last = nn.Linear(_WIDTH, 4 * 2), _two_layers(_WIDTH + 3 * 2)
        self.votes = nn.Linear(_WIDTH, 4 * keypoints)

    def forward(self, frames: list[Tensor], disturbed: Disturbance | None) -> tuple[Tensor, Tensor]:
        points = torch.cat(frames, dim=1) - self.centre
        absent = points[..., 0].isnan()
        points = torch.where(absent[..., None], 0.0, points)
        if disturbed:
            absent = absent | disturbed.hides(points[..., :2])
            moved = (points[..., :2] - disturbed.shift) @ disturbed.linear.inverse()
            points = torch.cat((moved, points[..., 2:]), dim=2)
        present = -1e4 * absent[..., None].float()
        hidden = self.first(2 * (points[..., 2:] / self.heights).tanh() - 1).relu()
        halves = points.square().sum(dim=2, keepdim=True) / 2
        closeness = points @ points.mT - (halves + halves.mT - present.mT)
        for radius, layers in zip(_RADII_M, self.rounds):
            near = (closeness / radius**2).clamp(min=_FAINT).exp()
            heard = near / near.sum(dim=2, keepdim=True) @ torch.cat((points, hidden), dim=2)
            offset = 2 * (heard[..., :3] - points) / radius
            messages = hidden, heard[..., 3:], offset, offset.square().sum(dim=2, keepdim=True)
            hidden = hidden + layers(torch.cat(messages, dim=2))
        middles = _elect(self.middle(hidden), points, present[..., None])
        around = (points[:, :, None] - middles[:, None]).flatten(2) / (2 * _VOTE_M)
        hidden = hidden + self.last(torch.cat((hidden, around), dim=2))
        keypoints = _elect(self.votes(hidden), points, present[..., None])
        if disturbed:
            keypoints = torch.cat((disturbed.apply(keypoints[..., :2]), keypoints[..., 2:]), dim=2)
        there = 1 - absent[..., None].float()
        return keypoints, (hidden * there).sum(dim=1) / there.sum(dim=1).clamp(min=1)


def _two_layers(inputs: int) -> nn.Sequential:
    first = nn.Linear(inputs, _WIDTH)
    nn.init.kaiming_normal_(first.weight)
    return nn.Sequential(first, nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))


def axes_of(kinds: list[str]) -> int:
    """Of a keypoint in the pictures, and of one in the clouds."""
    return sum({3 if kind == CLOUD else 2 for kind in kinds})


class CameraEncoder(nn.Module):
    """Gives the coordinates of `keypoints` of each kind of camera, and then the doubt."""

    def __init__(self, kinds: list[str], examples: list[Tensor], keypoints: int) -> None:
        super().__init__()
        self._kinds, self.parts = kinds, nn.ModuleList()
        self._cameras: list[list[int]] = []
        if pictures := [index for index, kind in enumerate(kinds) if kind != CLOUD]:
            own = [kinds[i] for i in pictures], [examples[i] for i in pictures]
            self.parts.append(PictureEncoder(*own, keypoints))
            self._cameras.append(pictures)
        if clouds := [index for index, kind in enumerate(kinds) if kind == CLOUD]:
            self.parts.append(CloudEncoder([examples[i] for i in clouds], keypoints))
            self._cameras.append(clouds)
        self.size = keypoints * axes_of(kinds)
        self.doubt = nn.Sequential(_two_layers(_WIDTH * len(self.parts)), nn.Linear(_WIDTH, 1))

    def forward(self, *frames: Tensor, disturbed: Disturbance | None = None) -> Tensor:
        found = [
            part([frames[i] for i in own], disturbed)
            for part, own in zip(self.parts, self._cameras)
        ]
        doubt = self.doubt(torch.cat([summary for _, summary in found], dim=1))
        doubt = (_DOUBT * (doubt / _DOUBT).tanh()).exp()
        return torch.cat([*(keypoints.flatten(1) for keypoints, _ in found), doubt], dim=1)

    def exported(self) -> Encoder:
        blank = tuple(torch.zeros(1, *FRAMES[kind].shape) for kind in self._kinds)
        names = [f"frame{index}" for index in range(len(blank))]
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                self.cpu().eval(), blank, input_names=names, dynamo=True, verbose=False
            )
        assert program is not None
        model = program.model_proto
        for node in model.graph.node:
            node.ClearField("metadata_props")  # they hold the paths of source files
        return Encoder(model.SerializeToString())
