"""`nephrisk calculator` and `nephrisk serve`"""

import logging
import os
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from nephrisk.api.options import Force, ModelOption, Option, documented, parse_pairs
from nephrisk.arguments import Location, whole_number
from nephrisk.errors import InputError

log = logging.getLogger(__name__)

KEY_VARIABLE = "NEPHRISK_KEY"

Kfre = Annotated[
    str | None,
    Option(
        "VERSION",
        "The Kidney Failure Risk Equation that the calculator first shows beside the model: original (the "
        "default), non-north-american or uk.",
    ),
]


@documented
def calculator(
    model: ModelOption,
    out: Annotated[Location, Option("FILE.html", "The HTML file to write.")],
    *,
    kfre: Kfre = None,
    force: Force = False,
) -> None:
    """Write a model's calculator: one HTML file that computes risks in the browser, with no network."""
    from nephrisk.model import load_model
    from nephrisk.model.catalog import model_path
    from nephrisk.tables import output_file
    from nephrisk.web.calculator import calculator_page

    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A browser won't open {out} as a page. End the name in .html, such as --out calculator.html.")
    with output_file(out, force=force, inputs=[model_path(model)]) as draft:
        draft.write_bytes(calculator_page(load_model(model), kfre).encode())


@documented
def serve(
    model: ModelOption,
    *,
    host: Annotated[
        str, Option("ADDRESS", "The address to listen on. Any address but loopback needs a bearer key or --trust.")
    ] = "127.0.0.1",
    port: Annotated[int, Option("PORT", "The port to listen on. With 0, any free port is taken.")] = 8000,
    key_file: Annotated[
        Location | None,
        Option("FILE", f"A file that holds the bearer key that callers must send. Or set {KEY_VARIABLE}."),
    ] = None,
    trust: Annotated[
        Mapping[str, Location] | None,
        Option(
            "ISSUER=FILE",
            "Accept JWTs from this CDS Hooks client, checked against its JWK Set file.",
            python="A mapping from the issuer of each CDS Hooks client whose JWTs are accepted to its JWK Set file.",
            many=True,
            parse=parse_pairs,
        ),
    ] = None,
    public_url: Annotated[str | None, Option("URL", "With --trust: the URL at which clients call the service.")] = None,
    allow_origins: Annotated[
        Sequence[str],
        Option(
            "ORIGIN",
            "Allow calls from web pages at this origin (CORS).",
            python="The origins of web pages that may call the service (CORS).",
            flag="--allow-origin",
            many=True,
        ),
    ] = (),
    tls_cert: Annotated[Location | None, Option("FILE", "Serve HTTPS with this certificate file.", kind=Path)] = None,
    tls_key: Annotated[
        Location | None, Option("FILE", "The file that holds the certificate's private key.", kind=Path)
    ] = None,
    kfre: Kfre = None,
    site_map: Annotated[
        Location | Mapping[str, Any] | None,
        Option(
            "FILE.toml",
            "A site map, which gives your own encounter classes, lab codes, units and action thresholds.",
            flag="--map",
            file=True,
        ),
    ] = None,
    fhir_servers: Annotated[
        Sequence[str],
        Option(
            "URL",
            "A FHIR server from which to fetch what a CDS Hooks call did not prefetch.",
            python="The FHIR servers from which to fetch what a CDS Hooks call did not prefetch.",
            flag="--fhir-server",
            many=True,
        ),
    ] = (),
) -> None:
    """Serve a model's calculator, and its risks as JSON, FHIR and CDS Hooks, until interrupted.

    It needs the extra `nephrisk[serve]`. The service opens no connection, except to the `fhir_servers`.
    """
    if not all(map(find_spec, ("cryptography", "fastapi", "httpx2", "jwt", "uvicorn"))):
        raise InputError('The service needs the serve extra: pip install "nephrisk[serve]"')
    from nephrisk.model import load_model
    from nephrisk.records.site_map import read_site_map
    from nephrisk.web.service import Access, configure, create_app, listen, run
    from nephrisk.web.service.access import is_loopback

    port = whole_number(port, "--port", 0, 65535)
    access = Access(_key(key_file), trust, public_url, allow_origins)
    loaded = load_model(model)
    app = create_app(loaded, access, kfre, site_map=read_site_map(site_map), fhir_servers=fhir_servers)
    config = configure(app, tls_cert, tls_key)
    with listen(host, port, access) as listener:
        if not (tls_cert or is_loopback(host)):
            log.warning("Patients' data will cross the network unencrypted. Give --tls-cert, or use an HTTPS proxy.")
        scheme = "https" if tls_cert else "http"
        url = f"{scheme}://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        log.info("Serving %s at %s (OpenAPI at /openapi.json). Press Ctrl+C to stop.", loaded.name, url)
        run(config, listener)


def _key(file: Location | None) -> str | None:
    if file is None:
        return os.environ[KEY_VARIABLE].strip() if KEY_VARIABLE in os.environ else None
    if not Path(file).is_file():  # the name is not shown, in case the key itself was typed
        raise InputError("--key-file names no file. Put the key in a file, and give that file's path.")
    return Path(file).read_text(encoding="utf-8-sig", errors="replace").strip()
