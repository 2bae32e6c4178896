"""The calculator: one HTML file that computes a Model's risks in the browser."""

from nephrisk.web.calculator.page import calculator_page

__all__ = ["calculator_page"]
