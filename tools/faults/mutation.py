"""Damage bytes as disks, broken downloads and careless editors do."""

from collections.abc import Sequence
from random import Random

_EDGES = [
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\x7f\xff\xff\xff",
    b"\x80\0\0\0",
    b"\0\0",
    b"\xff\xff",
    b"\0\x01",
    b"\x01\0",
]


def mutated(data: bytes, random: Random, words: Sequence[bytes] = _EDGES) -> bytes:
    """One to four changes, most of them near either end, where headers and tables of contents lie."""
    result = bytearray(data)
    for _ in range(random.choice((1, 1, 2, 4))):
        if not result:
            break
        near = random.randrange(min(len(result), random.choice((64, 512, 512, len(result)))))
        at = near if random.random() < 0.75 else len(result) - 1 - near
        span, word = random.choice((1, 2, 4, 16, 256)), random.choice(words)
        match random.choice(("flip", "flip", "noise", "word", "word", "insert", "drop", "repeat", "cut")):
            case "flip":
                result[at] ^= 1 << random.randrange(8)
            case "noise":
                result[at : at + span] = random.randbytes(len(result[at : at + span]))
            case "word":
                result[at : at + len(word)] = word
            case "insert":
                result[at:at] = word
            case "drop":
                del result[at : at + span]
            case "repeat":
                result[at:at] = result[at : at + span]
            case "cut":
                del result[random.choice((at, random.randrange(len(result)))) :]
    return bytes(result)
