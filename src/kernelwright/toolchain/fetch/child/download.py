"""Downloads files of a repository. Its address is in the environment, since it may hold a password."""

from __future__ import annotations

import base64
import http.client
import json
import os
import sys
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit
from urllib.request import Request, urlopen


def request_for(repository: str, name: str) -> Request:
    parts = urlsplit(repository)
    user, _, host = parts.netloc.rpartition("@")
    path = f"{parts.path.rstrip('/')}/{quote(name)}"
    request = Request(parts._replace(netloc=host, path=path).geturl())
    if user:
        token = base64.b64encode(unquote(user).encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {token}")
    return request


def download(name: str, path: str, largest: int, timeout: float) -> None:
    request = request_for(os.environ["_KERNELWRIGHT_REPOSITORY"], name)
    with urlopen(request, timeout=timeout) as response, Path(path).open("wb") as file:
        while chunk := response.read(1 << 20):
            file.write(chunk)
            if file.tell() > largest:
                sys.exit(f"it is larger than {largest} bytes")


if __name__ == "__main__":
    try:
        download(**json.loads(sys.argv[1]))
    except (OSError, ValueError, http.client.HTTPException) as error:
        sys.exit(str(getattr(error, "reason", None) or error))
