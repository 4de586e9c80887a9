#!/usr/bin/env python3
"""Writes cases that sweep the formats of images, the modes of samplers and their edges.

There is a case for each format with each sampler that it allows, one that reads the format without
a sampler, and one that writes it. The seed chooses the rest: the kind and the size of the image, its
pixels, and the coordinates. Every case is defined by OpenCL, so a device should pass all whose
format it has.
"""

import argparse
import itertools
import math
import random
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

ACCESSES = 96
# With no addressing, an inexact sampler must stay this many pixels clear of an edge.
MARGIN = 1 / 16


@dataclass(frozen=True)
class Format:
    channels: str
    element: str
    is_normalized: bool

    @property
    def name(self) -> str:
        return f"{self.channels}_{self.element}" + ("_norm" if self.is_normalized else "")

    @property
    def channel_count(self) -> int:
        return {"r": 1, "depth": 1, "rg": 2}.get(self.channels, 4)

    @property
    def texel(self) -> "Texel":
        if self.is_normalized or self.element.startswith("f"):
            return FLOAT
        return SIGNED if self.element.startswith("i") else UNSIGNED

    @property
    def integer_range(self) -> tuple[int, int]:
        bits = int(self.element[1:])
        if self.element.startswith("u"):
            return 0, (1 << bits) - 1
        return -(1 << (bits - 1)), (1 << (bits - 1)) - 1


@dataclass(frozen=True)
class Texel:
    """The type of a component in the kernel."""

    in_c: str
    in_case: str
    suffix: str


FLOAT = Texel("float", "f32", "f")
SIGNED = Texel("int", "i32", "i")
UNSIGNED = Texel("uint", "u32", "ui")


@dataclass(frozen=True)
class Kind:
    name: str
    dimensions: int
    is_array: bool = False

    @property
    def axes(self) -> int:
        return self.dimensions + self.is_array

    @property
    def swizzle(self) -> str:
        return [".x", ".xy", ""][self.axes - 1]


IN_BUFFER = Kind("image1d_buffer", 1)
KINDS = [
    Kind("image1d", 1),
    Kind("image1d_array", 1, is_array=True),
    Kind("image2d", 2),
    Kind("image2d_array", 2, is_array=True),
    Kind("image3d", 3),
]
DEPTH_KINDS = [Kind("image2d_depth", 2), Kind("image2d_array_depth", 2, is_array=True)]


class Address(Enum):
    NONE = "none"
    CLAMP_TO_EDGE = "clamp-to-edge"
    CLAMP = "clamp"
    REPEAT = "repeat"
    MIRRORED_REPEAT = "mirrored-repeat"


@dataclass(frozen=True)
class Sampler:
    address: Address
    is_linear: bool
    is_normalized: bool

    @property
    def filter(self) -> str:
        return "linear" if self.is_linear else "nearest"

    @property
    def is_exact(self) -> bool:
        return not self.is_linear and not self.is_normalized

    @property
    def name(self) -> str:
        return f"{self.address.value}_{self.filter}" + ("_norm" if self.is_normalized else "")

    def as_constant(self) -> str:
        return (
            f"CLK_ADDRESS_{self.address.name} | CLK_FILTER_{self.filter.upper()}"
            f" | CLK_NORMALIZED_COORDS_{str(self.is_normalized).upper()}"
        )

    def as_argument(self) -> str:
        return (
            f'{{ sampler = {{ address = "{self.address.value}", filter = "{self.filter}", '
            f"normalized = {str(self.is_normalized).lower()} }} }}"
        )


@dataclass(frozen=True)
class Image:
    kind: Kind
    format: Format
    size: Sequence[int]

    @property
    def pixel_count(self) -> int:
        return math.prod(self.size)

    @property
    def lanes(self) -> int:
        """The number of components that a read gives."""
        return 1 if self.format.channels == "depth" else 4

    @property
    def texel_in_c(self) -> str:
        return self.format.texel.in_c + ("4" if self.lanes == 4 else "")

    def as_argument(self) -> str:
        return (
            f'{{ image = "pixels", size = {list(self.size)}, channels = "{self.format.channels}", '
            f"array = {str(self.kind.is_array).lower()}, "
            f"normalized = {str(self.format.is_normalized).lower()} }}"
        )


def formats() -> Iterator[Format]:
    for channels in ["r", "rg", "rgba"]:
        for element in ["i8", "u8", "i16", "u16", "i32", "u32", "f16", "f32"]:
            yield Format(channels, element, is_normalized=False)
        for element in ["i8", "u8", "i16", "u16"]:
            yield Format(channels, element, is_normalized=True)
    for element, is_normalized in itertools.product(["i8", "u8"], [False, True]):
        yield Format("bgra", element, is_normalized)
    yield Format("srgba", "u8", is_normalized=True)
    yield Format("depth", "u16", is_normalized=True)
    yield Format("depth", "f32", is_normalized=False)


def samplers(texel: Texel) -> Iterator[Sampler]:
    flags = [False, True]
    for address, is_linear, is_normalized in itertools.product(Address, flags, flags):
        repeats = address in (Address.REPEAT, Address.MIRRORED_REPEAT)
        if (repeats and not is_normalized) or (is_linear and texel != FLOAT):
            continue
        yield Sampler(address, is_linear, is_normalized)


def rounded(value: float, code: str = "f") -> float:
    """Rounds to the float that this code of `struct` stands for."""
    result: float = struct.unpack(code, struct.pack(code, value))[0]
    return result


def nudged(value: float, steps: int) -> float:
    """Moves a number that is not zero away from zero by some floats."""
    (bits,) = struct.unpack("I", struct.pack("f", value))
    result: float = struct.unpack("f", struct.pack("I", bits + steps))[0]
    return result


def choose_image(rng: random.Random, image_format: Format, more_kinds: Sequence[Kind]) -> Image:
    kinds = DEPTH_KINDS if image_format.channels == "depth" else [*KINDS, *more_kinds]
    kind = rng.choice(kinds)
    return Image(kind, image_format, [rng.choice([2, 3, 4, 5, 7, 8]) for _ in range(kind.axes)])


def choose_channel(rng: random.Random, image_format: Format, may_be_special: bool) -> float:
    if not image_format.element.startswith("f"):
        low, high = image_format.integer_range
        edges = [low, low + 1, 0, 1, high - 1, high]
        return rng.choice(edges) if rng.random() < 0.25 else rng.randint(low, high)
    if image_format.channels == "depth":
        return rounded(rng.random())
    if may_be_special and rng.random() < 0.2:
        return rng.choice([0.0, -0.0, math.inf, -math.inf, math.nan, 65504.0, 2.0**-24])
    return rounded(rng.uniform(-100, 100), "e" if image_format.element == "f16" else "f")


def choose_index(rng: random.Random, size: int, may_leave: bool) -> int:
    if may_leave and rng.random() < 0.4:
        return rng.choice([-1, -2, size, size + 1, -size, 2 * size, -30000, 30000])
    return rng.choice([0, size - 1, rng.randrange(size)])


def choose_position(rng: random.Random, size: int, sampler: Sampler) -> float:
    """Returns a coordinate that is often on, or one float from, the edge or centre of a pixel."""
    position = choose_index(rng, size, may_leave=True) + rng.choice([0, 0, 0.5, rng.random()])
    if sampler.address == Address.NONE:
        margin = 0.5 + MARGIN if sampler.is_linear else MARGIN
        position = min(max(position, margin), size - margin)
    coordinate = rounded(position / size if sampler.is_normalized else position)
    if coordinate == 0:
        return rng.choice([0.0, -0.0, 2.0**-30, -(2.0**-30)])
    return nudged(coordinate, rng.choice([-1, 0, 0, 1]))


def choose_coordinates(
    rng: random.Random, image: Image, sampler: Sampler | None, are_floats: bool
) -> list[float]:
    coordinates: list[float] = [0] * 4
    for axis, size in enumerate(image.size):
        is_layer = axis == image.kind.dimensions
        if sampler is None:
            coordinates[axis] = choose_index(rng, size, may_leave=False)
        elif not are_floats:
            may_leave = is_layer or sampler.address != Address.NONE
            coordinates[axis] = choose_index(rng, size, may_leave)
        elif is_layer:
            coordinates[axis] = choose_index(rng, size, may_leave=True) + rng.randrange(4) / 4
        else:
            coordinates[axis] = choose_position(rng, size, sampler)
    return coordinates


def choose_component(rng: random.Random, image_format: Format) -> float:
    """Returns a value to write, which the conversion often has to round or to saturate."""
    if image_format.channels == "depth":
        return rounded(rng.random())
    if image_format.element.startswith("f"):
        specials = [0.0, -0.0, math.inf, math.nan, 65519.0, 65520.0, 1e10, 2.0**-25, 2.0**-20]
        return rng.choice(specials) if rng.random() < 0.3 else rounded(rng.uniform(-100, 100))
    low, high = image_format.integer_range
    if image_format.is_normalized:
        halfway = (rng.randint(low, high) + 0.5) / high
        return rounded(rng.choice([halfway, rng.uniform(-1.2, 1.2), rng.randint(-2, 2)]))
    least, greatest = Format("r", image_format.texel.in_case, False).integer_range
    value = rng.choice([least, low - 1, high + 1, greatest, rng.randint(low, high)])
    return min(max(value, least), greatest)


def buffer(name: str, element: str, data: Sequence[float]) -> str:
    return f'buffers.{name} = {{ type = "{element}", data = {list(data)} }}'


def case_text(source: str, arguments: Sequence[str], items: int, buffers: Sequence[str]) -> str:
    lines = [
        f"launch = {{ groups = {items}, group_size = 1 }}",
        *buffers,
        "[kernel]",
        f"args = [{', '.join(arguments)}]",
        f"opencl = '''\n{source}'''",
    ]
    return "\n".join(lines) + "\n"


def pragmas(image: Image) -> str:
    if image.format.channels == "depth":
        return "#pragma OPENCL EXTENSION cl_khr_depth_images : enable\n"
    return ""


def reading_case(rng: random.Random, image_format: Format, sampler: Sampler | None) -> str:
    image = choose_image(rng, image_format, [IN_BUFFER] if sampler is None else [])
    are_floats = sampler is not None and (not sampler.is_exact or rng.random() < 0.5)
    coordinate = FLOAT if are_floats else SIGNED
    texel = image_format.texel

    source = pragmas(image)
    parameters = [
        f"global {image.texel_in_c} *out",
        f"global {coordinate.in_c}4 *at",
        f"read_only {image.kind.name}_t image",
    ]
    arguments = ['"out"', '"at"', image.as_argument()]
    if sampler is not None and rng.random() < 0.25:
        source += f"constant sampler_t sampler = {sampler.as_constant()};\n"
    elif sampler is not None:
        parameters.append("sampler_t sampler")
        arguments.append(sampler.as_argument())
    operands = "image" if sampler is None else "image, sampler"
    source += (
        f"kernel void sweep({', '.join(parameters)}) {{\n"
        "    size_t i = get_global_id(0);\n"
        f"    out[i] = read_image{texel.suffix}({operands}, at[i]{image.kind.swizzle});\n"
        "}\n"
    )

    may_be_special = sampler is None or sampler.is_exact
    channels = image.pixel_count * image_format.channel_count
    pixels = [choose_channel(rng, image_format, may_be_special) for _ in range(channels)]
    coordinates: list[float] = []
    for _ in range(ACCESSES):
        coordinates += choose_coordinates(rng, image, sampler, are_floats)
    buffers = [
        f'buffers.out = {{ type = "{texel.in_case}", len = {ACCESSES * image.lanes} }}',
        buffer("at", coordinate.in_case, coordinates),
        buffer("pixels", image_format.element, pixels),
    ]
    return case_text(source, arguments, ACCESSES, buffers)


def writing_case(rng: random.Random, image_format: Format) -> str:
    image = choose_image(rng, image_format, [IN_BUFFER])
    texel = image_format.texel
    source = pragmas(image)
    if image.kind.dimensions == 3:
        source += "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable\n"
    source += (
        f"kernel void sweep(global {image.texel_in_c} *in, global int4 *at, "
        f"write_only {image.kind.name}_t image) {{\n"
        "    size_t i = get_global_id(0);\n"
        f"    write_image{texel.suffix}(image, at[i]{image.kind.swizzle}, in[i]);\n"
        "}\n"
    )

    # One pixel is left out, and must keep its value.
    places = list(itertools.product(*map(range, image.size)))
    places = rng.sample(places, len(places) - 1)
    coordinates = [number for place in places for number in [*place, 0, 0, 0][:4]]
    values = [choose_component(rng, image_format) for _ in range(len(places) * image.lanes)]
    channels = image.pixel_count * image_format.channel_count
    pixels = [choose_channel(rng, image_format, may_be_special=False) for _ in range(channels)]
    buffers = [
        buffer("in", texel.in_case, values),
        buffer("at", "i32", coordinates),
        buffer("pixels", image_format.element, pixels),
    ]
    return case_text(source, ['"in"', '"at"', image.as_argument()], len(places), buffers)


def cases(rng: random.Random) -> Iterator[tuple[str, str]]:
    """Gives the name and the text of each case."""
    for image_format in formats():
        yield f"{image_format.name}_write", writing_case(rng, image_format)
        yield f"{image_format.name}_read", reading_case(rng, image_format, None)
        for sampler in samplers(image_format.texel):
            yield f"{image_format.name}_{sampler.name}", reading_case(rng, image_format, sampler)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the cases go")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sample", type=int, metavar="N", help="write only N of the cases")
    options = parser.parse_args()

    rng = random.Random(options.seed)
    chosen = list(cases(rng))
    if options.sample is not None:
        rng.shuffle(chosen)
        del chosen[options.sample :]
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, text in chosen:
        (options.folder / f"{name}.toml").write_text(text)


if __name__ == "__main__":
    main()
