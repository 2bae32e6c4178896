"""The page, put together."""

from html import escape

from nephrisk.model import Model


def calculator_page(model: Model) -> str:
    return f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Model</title><pre>{escape(str(model))}</pre>'
