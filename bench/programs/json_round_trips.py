"""Encodes and decodes a nested document, keeping the last few copies alive."""

import json
from collections import deque


def record(number: int) -> dict[str, object]:
    return {
        "id": number,
        "name": f"user-{number:08d}",
        "scores": [number * factor / 7 for factor in range(number % 6)],
        "address": {"street": "Long Road " * (1 + number % 5), "zip": str(number * 31)},
        "tags": [f"tag{number % modulus}" for modulus in (3, 17, 101)],
    }


def main() -> None:
    copies = deque([[record(number) for number in range(10_000)]], maxlen=3)
    length = 0
    for _ in range(8):
        text = json.dumps(copies[-1])
        copies.append(json.loads(text))
        length += len(text)
    print(length)


main()
