"""A report's words, as its reader gets them."""

import html
import re


def text(report):
    body = report.partition("<body>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def first_page(report):
    return text(report.partition("</header>")[0])
