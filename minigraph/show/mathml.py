"""Formulas in MathML, which browsers typeset with no script and no download."""

from html import escape

from .formula import Formula
from .names import INDEXED, printable
from .notation import Binding, Notation, Piece


def _tag(name: str, *children: str) -> str:
    return f"<{name}>{''.join(f'<mrow>{child}</mrow>' for child in children)}</{name}>"


class MathML(Notation):
    quotient = Binding.POWER

    def name(self, name: str) -> str:
        if match := INDEXED.fullmatch(name := printable(name)):
            return _tag("msub", self.name(match[1]), self.digits(match[2]))
        return f"<mi>{escape(name)}</mi>"

    def word(self, word: str) -> str:
        return f'<mi mathvariant="normal">{escape(printable(word))}</mi>'

    def prose(self, text: str) -> str:
        return escape(text)

    def digits(self, text: str) -> str:
        mantissa, _, exponent = text.partition("e")
        power = self.sign("×") + _tag("msup", "<mn>10</mn>", f"<mn>{exponent}</mn>") if exponent else ""
        return f"<mn>{mantissa}</mn>{power}"

    def sign(self, sign: str) -> str:
        if not sign.strip():
            return '<mspace width="0.15em"></mspace>' * len(sign)
        return '<mo form="prefix">−</mo>' if sign == "−" else f"<mo>{escape(sign.strip())}</mo>"

    def group(self, inner: str, brackets: str = "()") -> str:
        stretchy = str("<mfrac" in inner or "<mtable" in inner).lower()
        left, right = (f'<mo stretchy="{stretchy}" lspace="0" rspace="0">{bracket}</mo>' for bracket in brackets)
        return f"<mrow>{left}{inner}{right}</mrow>"

    def fraction(self, top: Formula, bottom: Formula) -> str:
        return _tag("mfrac", self(top), self(bottom))

    def raised(self, base: str, exponent: Formula) -> str:
        return _tag("msup", base, self(exponent))

    def transposed(self, base: str) -> str:
        return _tag("msup", base, self.word("T"))

    def root(self, inner: Formula) -> Piece:
        return _tag("msqrt", self(inner)), Binding.POWER

    def slope(self, of: str, by: str) -> str:
        return _tag("mfrac", self.word("∂") + of, self.word("∂") + by)

    def table(self, rows: list[list[str]], is_vector: bool) -> str:
        if is_vector:
            return self.group(self.sign(", ").join(map(self.digits, rows[0])), "[]")
        lines = ("".join(_tag("mtd", self.digits(entry)) for entry in row) for row in rows)
        return self.group(f"<mtable>{''.join(f'<mtr>{line}</mtr>' for line in lines)}</mtable>", "[]")


mathml = MathML()
