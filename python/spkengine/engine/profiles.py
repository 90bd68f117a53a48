"""What people say of themselves, checked before it is stored."""

import io
from enum import Enum
from typing import Any, Literal

from spkengine import limits, names
from spkengine.config import StrPath
from spkengine.errors import ArgumentError
from spkengine.files import user_path

AVATAR_PIXELS = 256


class Keep(Enum):
    """Stands for a field that is to stay as it is, since `None` clears one."""

    KEEP = "keep"


KEEP: Literal[Keep.KEEP] = Keep.KEEP


def checked(
    age: int | Keep | None, sex: str | Keep | None, avatar: StrPath | bytes | Keep | None
) -> dict[str, Any]:
    """The fields that are to change, as they are stored."""
    fields: dict[str, Any] = {}
    if age is not KEEP:
        fields["age"] = checked_age(age)
    if sex is not KEEP:
        fields["sex"] = checked_sex(sex)
    if avatar is not KEEP:
        fields["avatar"] = avatar_png(avatar)
    return fields


def checked_age(age: object) -> int | None:
    if age is None or (isinstance(age, int) and not isinstance(age, bool) and 0 <= age <= 150):
        return age
    raise ArgumentError(f"an age is a whole number from 0 to 150, not {age!r}")


def checked_sex(sex: object) -> str | None:
    return names.clean(sex) if sex else None


def avatar_png(image: StrPath | bytes | None) -> bytes | None:
    """The middle square of a picture, small and upright, without its camera's notes of where it was taken."""
    if image is None:
        return None
    from PIL import Image, ImageOps

    try:
        if not isinstance(image, bytes):
            with user_path(image).open("rb") as file:
                image = file.read(limits.MAX_AVATAR_BYTES + 1)
        if len(image) > limits.MAX_AVATAR_BYTES:
            raise ArgumentError(f"an avatar's file has at most {limits.MAX_AVATAR_BYTES // 10**6} MB")
        with Image.open(io.BytesIO(image), formats=("PNG", "JPEG", "GIF", "WEBP", "BMP")) as picture:
            if picture.width * picture.height > limits.MAX_AVATAR_PIXELS:
                raise Image.DecompressionBombError
            picture.draft(None, (AVATAR_PIXELS, AVATAR_PIXELS))
            side = min(AVATAR_PIXELS, *picture.size)
            square = ImageOps.fit(ImageOps.exif_transpose(picture).convert("RGBA"), (side, side))
    except ArgumentError:
        raise
    except Image.DecompressionBombError:
        raise ArgumentError(
            f"an avatar has at most {limits.MAX_AVATAR_PIXELS // 10**6} million pixels"
        ) from None
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or "it is not a whole PNG, JPEG, GIF, WebP or BMP image"
        raise ArgumentError(f"cannot read the avatar: {cause}") from None
    square.info.clear()
    png = io.BytesIO()
    square.save(png, "PNG")
    return png.getvalue()
