"""Why a report is not counted."""


class ReportError(ValueError):
    """The report is malformed, is for another call, or does not prove that its entries are bits."""


def pieces(content: bytes, name: str, *sizes: int) -> list[bytes]:
    """Cut `content` into pieces of these sizes, which must use all of it."""
    if len(content) != sum(sizes):
        raise ReportError(f"{name} has {len(content):,} bytes, and must have {sum(sizes):,}")
    ends = [sum(sizes[: place + 1]) for place in range(len(sizes))]
    return [content[end - size : end] for size, end in zip(sizes, ends, strict=True)]
