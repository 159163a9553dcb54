"""What a failed download or checkout leaves in a file's place."""

import codecs


def placeholder(content: bytes) -> str | None:
    """Words to follow "it is", if a file starts like a Git LFS pointer or a web page; or None."""
    start = content[:1024].removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if start.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer; run `git lfs pull`"
    if start.startswith((b"<!doctype", b"<html", b"<?xml", b"<!--")):
        return "a web page, in HTML or XML; download the file itself"
    return None
