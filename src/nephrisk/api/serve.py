"""`nephrisk serve`"""

import logging
import os
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from nephrisk.arguments import Location
from nephrisk.errors import InputError
from nephrisk.model import ModelSource, load_model

log = logging.getLogger(__name__)

KEY_VARIABLE = "NEPHRISK_KEY"


def serve(
    model: ModelSource,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    key_file: Location | None = None,
    trust: Mapping[str, Location] | None = None,
    public_url: str | None = None,
    allow_origins: Sequence[str] = (),
    tls_cert: Location | None = None,
    tls_key: Location | None = None,
    kfre: str | None = None,
) -> None:
    """Serve a Model's calculator, JSON, FHIR and CDS Hooks, until interrupted.

    Any `host` but loopback needs a bearer key, from `key_file` or NEPHRISK_KEY, or `trust`, which maps each CDS Hooks
    client's issuer to its JWK Set file. Port 0 takes any free port. `kfre` is as in `calculator`.
    """
    if not all(map(find_spec, ("cryptography", "fastapi", "jwt", "uvicorn"))):
        raise InputError('The service needs the serve extra: pip install "nephrisk[serve]"')
    from nephrisk.web.service import Access, configure, create_app, listen, run
    from nephrisk.web.service.access import is_loopback

    access = Access(_key(key_file), trust, public_url, allow_origins)
    loaded = load_model(model)
    config = configure(create_app(loaded, access, kfre), tls_cert, tls_key)
    with listen(host, port, access) as listener:
        if not (tls_cert or is_loopback(host)):
            log.warning("Patients' data will cross the network unencrypted. Give --tls-cert, or use an HTTPS proxy.")
        url = f"http{'s' * bool(tls_cert)}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info("Serving %s at %s (OpenAPI at /openapi.json). Press Ctrl+C to stop.", loaded.name, url)
        run(config, listener)


def _key(file: Location | None) -> str | None:
    if file is None:
        return os.environ[KEY_VARIABLE].strip() if KEY_VARIABLE in os.environ else None
    if not Path(file).is_file():  # the name is not shown, in case the key itself was typed
        raise InputError("--key-file names no file. Put the key in a file, and give that file's path.")
    return Path(file).read_text(encoding="utf-8-sig", errors="replace").strip()
