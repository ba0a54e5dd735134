"""An equation of Word or PowerPoint on one line, as in `x=(-b±√(b²-4ac))/(2a)`."""

from xml.etree.ElementTree import Element

from dagrep.tools.formats.office import UNSEEN, value
from dagrep.tools.formats.typography import grouped, lowered, raised


def linear(element: Element | None) -> str:
    if element is None or element.tag in UNSEEN or element.tag.endswith("Pr"):
        return ""

    def part(tag: str) -> str:
        return linear(element.find(tag))

    def each(tag: str, between: str) -> str:
        return between.join(map(linear, element.findall(tag)))

    def sign(name: str, default: str) -> str:
        found = value(element, f"{element.tag}Pr/{name}")
        return default if found is None else found

    def scripts() -> str:
        return lowered(part("sub")) + raised(part("sup"))

    match element.tag:
        case "t":
            return element.text or ""
        case "f":
            bar = " choose " if sign("type", "") == "noBar" else "/"
            return grouped(part("num")) + bar + grouped(part("den"))
        case "sSub" | "sSup" | "sSubSup":
            return grouped(part("e")) + scripts()
        case "sPre":
            return scripts() + grouped(part("e"))
        case "rad":
            return f"{raised(part('deg'))}√({part('e')})"
        case "d":
            return sign("begChr", "(") + each("e", sign("sepChr", "|")) + sign("endChr", ")")
        case "nary":
            return f"{sign('chr', '∫')}{scripts()} {part('e')}"
        case "func":
            return f"{part('fName')} {part('e')}"
        case "limLow" | "limUpp":
            return part("e") + (lowered if element.tag == "limLow" else raised)(part("lim"))
        case "acc" | "bar":
            return grouped(part("e")) + sign("chr", "\u0302" if element.tag == "acc" else "\u0305")
        case "m":
            return f"[{each('mr', '; ')}]"
        case "mr":
            return each("e", ", ")
        case "eqArr":
            return each("e", "; ")
        case "oMathPara":
            return each("oMath", "; ")
    # A number beside a fraction would read as part of it.
    return "".join(
        f" {linear(child)} " if child.tag == "f" else linear(child) for child in element
    ).strip()
