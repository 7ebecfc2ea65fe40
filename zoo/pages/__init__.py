"""Self-contained HTML pages. Templates escape everything that they are given."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from zoo.files import write


def write_page(path: Path, template: str, **values: Any) -> None:
    templates = Environment(
        loader=PackageLoader("zoo", "pages"), autoescape=True, undefined=StrictUndefined
    )
    write(path, templates.get_template(template).render(values))
