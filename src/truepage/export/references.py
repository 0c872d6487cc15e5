"""Finds the URLs that HTML, CSS, scripts and manifests refer to."""

import re
from collections.abc import Callable, Iterator

from selectolax.lexbor import LexborHTMLParser

CODE_TYPES = "[cm]?js|css|wasm"
MEDIA_TYPES = (
    "a?png|jpe?g|jfif|jxl|gif|svg|webp|avif|bmp|ico|cur|woff2?|ttf|otf|eot|mp[34]|m4[av]|mov|og[agv]|opus|aac|flac|wav"
    "|webm|vtt|riv|lottie|glb|gltf|usdz|obj|mtl|fbx|stl|hdr|exr|ktx2?|glsl|wgsl"
)
DATA_TYPES = "html|(?:geo|topo)?json|webmanifest|data|bin|onnx|tflite|pdf|md|[ct]sv|txt|xml|ya?ml|ftl|po"
FILE_TYPES = f"{CODE_TYPES}|{MEDIA_TYPES}|{DATA_TYPES}"
_ONE_URL = ("href", "src", "poster", "data", "action", "xlink:href", "data-src")
_CANDIDATES = ("srcset", "imagesrcset", "data-srcset")
_CANDIDATE = re.compile(r"(?P<url>[^\s,](?:\S*[^\s,])?)(?:\s[^,]*)?")
_IN_CSS = re.compile(
    r"""(?:url\(\s*|@import\s*)(?P<quote>["'])(?P<url>[^"'\n]{1,4096})(?P=quote)"""
    r"""|url\(\s*(?P<bare>[^"'()\s]{1,4096})\s*\)""",
    re.IGNORECASE,
)
_QUOTED = re.compile(
    r"""["'`](?P<start>\$\{[^{}]{1,100}\})?(?P<name>[^"'`\n<>{}|*^;?#]{1,500}\.[A-Za-z]\w{0,11})"""
    r"""(?:[?#][^"'`\s]{0,100})?(?=\\?["'`])"""
)
_PLAIN_NAME = re.compile(rf"(?:[\w@%~+.:-]*/[^\\]*|[\w@%~+-][\w@%~+.-]*)\.(?:{FILE_TYPES})", re.IGNORECASE)
_PATH = re.compile(r"\.{0,2}/[^\\]*[^/\\]\.\w+")
_BEFORE_A_FILE = re.compile(r"(?:\bURL\(|\bimport\(|\bimportScripts\(|\.p\s*\+)\s*$")
_SOURCE = re.compile(r"\.(?:map|[cm]?tsx?|jsx|vue|svelte|s[ac]ss|less)$")
_ESCAPE = re.compile(r"\\u([\da-fA-F]{4})|\\x([\da-fA-F]{2})")
_MODULE = re.compile(r"""[{,]\s*["'](\.{0,2}/[^"'\n]{1,500})["']\s*:""")
_AMD_IMPORTS = re.compile(r"\b(?:define|require)\(\[([^\]]{1,2000})\]")
_AMD_NAME = re.compile(r"""["'](\.\.?/[^"']+)(?<!\.js)["']""")
_OF_THE_SOURCE = ("src", "name", "names", "imports", "dynamicImports")
"""In Vite's manifest, these keys name source files."""


def rewrite(tree: LexborHTMLParser, change: Callable[[str], str]) -> None:
    """Passes each URL in the document's attributes and styles through `change`."""

    def in_match(found: re.Match[str]) -> str:
        group = "url" if found["url"] else "bare"
        start, end = (place - found.start() for place in found.span(group))
        return found[0][:start] + change(found[group]) + found[0][end:]

    for element in tree.css("*"):
        for name, value in element.attributes.items():
            if value and name in _ONE_URL and (name != "data" or element.tag == "object"):
                changed = change(value)
            elif value and (name in _CANDIDATES or name == "style"):
                changed = (_IN_CSS if name == "style" else _CANDIDATE).sub(in_match, value)
            else:
                continue
            if changed != value:
                element.attrs[name] = changed
        text = element.child if element.tag == "style" else None
        if text and (css := text.text_content) and (changed := _IN_CSS.sub(in_match, css)) != css:
            text.replace_with(changed)


def in_html(tree: LexborHTMLParser) -> list[str]:
    """Takes the forms' actions out of the tree, since those are no files."""
    found: list[str] = []

    def note(url: str) -> str:
        found.append(url)
        return url

    for form in tree.css("form[action]"):
        del form.attrs["action"]
    rewrite(tree, note)
    media = "meta:is([property^='og:image'], [property^='og:video'], [name^='twitter:image'], [name$=TileImage])"
    return found + [url for meta in tree.css(media) if (url := meta.attributes.get("content"))]


def in_css(css: str) -> Iterator[str]:
    return (found["url"] or found["bare"] for found in _IN_CSS.finditer(css))


def in_script(text: str) -> Iterator[str]:
    """Yields the quoted texts that look like files. Among them are the lazy chunks that no render has asked for."""
    text = text.replace(r"\/", "/")
    modules = {found.start(1) for found in _MODULE.finditer(text) if found[1].startswith(".")}
    for found in _QUOTED.finditer(text):
        name = _ESCAPE.sub(lambda escape: chr(int(escape[1] or escape[2], 16)), found["name"])
        before = text[max(found.start() - 20, 0) : found.start()]
        is_a_file = _PLAIN_NAME.fullmatch(name) or _PATH.fullmatch(name) or _BEFORE_A_FILE.search(before)
        if is_a_file and found.start("name") not in modules and not _SOURCE.search(name):
            yield name
            if name.startswith("/") and (found["start"] or before.rstrip().endswith("+")):
                # What comes before it is likely to be the app's own folder.
                yield name[1:]
    yield from (f"{name}.js" for imports in _AMD_IMPORTS.findall(text) for name in _AMD_NAME.findall(imports))


def modules_in(script: str) -> list[str]:
    """Returns the paths that are keys of a table, as those of source files are in a bundle."""
    return _MODULE.findall(script)


def in_build_manifest(value: object) -> Iterator[str]:
    """Takes the JSON in which a bundler lists what it wrote."""
    if isinstance(value, dict):
        yield from in_build_manifest([one for key, one in value.items() if key not in _OF_THE_SOURCE])
    elif isinstance(value, list):
        yield from (name for one in value for name in in_build_manifest(one))
    elif isinstance(value, str) and not _SOURCE.search(value):
        yield value
