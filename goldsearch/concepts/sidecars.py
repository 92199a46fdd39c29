"""XMP sidecars, in the form that digiKam and darktable read: PHOTO.jpg.xmp, with tags in dc:subject."""

from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

_NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
}
_TAG_LISTS = (("dc:subject", "rdf:Bag"), ("digiKam:TagsList", "rdf:Seq"), ("lr:hierarchicalSubject", "rdf:Bag"))


def write_sidecar(picture: Path, tags: Sequence[str]) -> Path | None:
    """Write a new sidecar. Return None if there is one already, under either naming convention."""
    sidecar = picture.with_name(f"{picture.name}.xmp")
    rivals = (picture.with_name(f"{picture.name}.XMP"), picture.with_suffix(".xmp"), picture.with_suffix(".XMP"))
    if any(rival.exists() for rival in rivals):
        return None
    if sidecar.is_file() and not sidecar.lstat().st_size:
        sidecar.unlink(missing_ok=True)  # what a kill leaves between creating it and writing it
    try:
        file = sidecar.open("xb")
    except FileExistsError:
        return None
    try:
        with file:
            file.write(_packet(tags))
    except BaseException:
        sidecar.unlink()  # half a sidecar would never be replaced
        raise
    return sidecar


def _packet(tags: Sequence[str]) -> bytes:
    meta = ElementTree.Element("x:xmpmeta", {f"xmlns:{prefix}": uri for prefix, uri in _NAMESPACES.items()})
    description = ElementTree.SubElement(ElementTree.SubElement(meta, "rdf:RDF"), "rdf:Description", {"rdf:about": ""})
    for name, container in _TAG_LISTS:
        items = ElementTree.SubElement(ElementTree.SubElement(description, name), container)
        for tag in tags:
            ElementTree.SubElement(items, "rdf:li").text = tag
    ElementTree.indent(meta)
    packet: bytes = ElementTree.tostring(meta, encoding="UTF-8", xml_declaration=True)
    return packet + b"\n"
