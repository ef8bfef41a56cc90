"""Whether a link is a page that a person can open, judged by its value."""

import re
from urllib.parse import urlsplit

_IMAGE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|ico|avif)$|/(?:user)?avatars?(?:/|$)|/thumbnails?(?:/|$)")
_IMAGE_HOST = re.compile(r"(?:^|[.-])(?:avatars?|gravatar|images?|img|thumbs?)\d*[.-].*\.")
_API_HOST = re.compile(r"(?:^|[.-])apis?\d*[.-].*\.|^graph\.|\.googleapis\.")
_API_PATH = re.compile(r"/(?:api|rest|services/data)/(?:[\w.-]+/)?v?\d|/rest/api/|/_apis?/|/wp-json/|/odata/|\.json$")
# These also begin the paths of documentation about an API.
_API_ROOT = re.compile(r"/(?:api|rest|v\d+(?:\.\d+)?|graphql)(?:/|$)")
_DOCUMENTATION = re.compile(r"\b(?:docs?|developers?|learn|help|reference|guides?|manual)\b")

API = "looks like an API address"


def is_web_link(text: str) -> bool:
    return text[:8].lower().startswith(("http://", "https://"))


def link_problem(link: str) -> str | None:
    link = link[:2000]
    if not is_web_link(link):
        return "is not a web link" if re.match(r"[A-Za-z][\w+.-]*:\S", link) else "is not a full link"
    try:
        url = urlsplit(link.lower())
        host = url.hostname
    except ValueError:
        host = None
    if not host or " " in host or not link.isprintable() or re.search(r"\{[/?+]?\w+[\w,]*\}", link):
        return "is not a well-formed link"
    if _IMAGE_HOST.search(host) or (_IMAGE.search(url.path) and not re.search(r"/(?:blob|wiki)/", url.path)):
        return "is an image"
    is_api_like = _API_HOST.search(host) or _API_PATH.search(url.path) or _API_ROOT.match(url.path)
    return API if is_api_like and not _is_page(host, url.path) else None


def _is_page(host: str, path: str) -> bool:
    # A repository's view of a file is a page, whatever the file's own path.
    if re.search(r"/(?:blob|tree)/|\.(?:html?|pdf)$", path) or _DOCUMENTATION.search(host):
        return True
    return bool(re.match(r"/(?:docs?|reference|guides?)/", path)) and not _API_HOST.search(host)
