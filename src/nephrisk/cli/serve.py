"""The command that serves a Model."""

from pathlib import Path
from typing import Annotated

import typer

from nephrisk.cli import options
from nephrisk.cli.calculator import Kfre

app = typer.Typer()


@app.command()
def serve(
    model: options.Model,
    port: Annotated[int, typer.Option(metavar="P", min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a key or --trust.")
    ] = "127.0.0.1",
    key_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Holds the bearer key that callers send. Or set NEPHRISK_KEY.")
    ] = None,
    trust: Annotated[
        list[str] | None,
        typer.Option(metavar="ISSUER=FILE", help="Accept a CDS Hooks client's JWTs, by its JWK Set file. Repeatable."),
    ] = None,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="With --trust: the URL by which clients call the service.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="ORIGIN", help="Allow calls from this site's pages. Repeatable.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's private key.")] = None,
    kfre: Kfre = None,
) -> None:
    """Serve a model's calculator, and its risks as JSON, FHIR and CDS Hooks.

    Example: nephrisk serve --model results/model.nephrisk --port 8000
    """
    from nephrisk.api import serve as api

    api.serve(
        model,
        host=host,
        port=port,
        key_file=key_file,
        trust=options.pairs(trust, "--trust"),
        public_url=public_url,
        allow_origins=allow_origin or (),
        tls_cert=tls_cert,
        tls_key=tls_key,
        kfre=kfre,
    )
