"""Reading what a picture or a page shows."""

import unicodedata
from xml.etree import ElementTree

import minigraph as mg

DESKTOP, PHONE = (1280, 720), (390, 800)
SVG = "{http://www.w3.org/2000/svg}"


def groups(picture, kind):
    return [g for g in ElementTree.fromstring(picture.svg()).iter(SVG + "g") if g.get("class") == kind]


def words(group):
    return " ".join(" ".join(text.text for text in group.iter(SVG + "text")).split())


def boxes(node, **options):
    return [words(group) for group in groups(mg.draw(node, **options), "node")]


def squeezed(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


def shown(page):
    return squeezed(page.locator("section:visible").text_content())


def legible(page, selector):
    script = "texts => texts.filter(t => getComputedStyle(t).opacity === '1').map(t => t.textContent).join('')"
    return squeezed(page.eval_on_selector_all(f"{selector} text", script))
