"""Rewrites Rust source so that it holds every mutant at once, each behind a run-time switch."""

import re
from collections import defaultdict
from dataclasses import dataclass

import tree_sitter_rust
from tree_sitter import Language, Node, Parser

MARK = re.compile(r"// mutant (\d+)$")
SWITCH = """
#[allow(unsafe_code)]
pub mod mutation {
    use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
    #[unsafe(no_mangle)]
    pub static ACTIVE_MUTANT: AtomicUsize = AtomicUsize::new(usize::MAX);
    #[unsafe(no_mangle)]
    pub static REACHED_SITES: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; 1 << 16];
    #[inline(always)]
    pub fn active(site: usize) -> usize {
        REACHED_SITES[site].store(1, Relaxed);
        ACTIVE_MUTANT.load(Relaxed)
    }
}
"""


@dataclass
class Mutant:
    number: int
    name: str
    genre: str
    start: int
    replacement: str
    # The first mutant of the same expression, which records for them all that a test came by.
    site: int | None = None


def open_macros(source: str) -> str:
    """Make macro calls look like function calls, whose arguments are parsed. Nothing moves."""
    source = re.sub(r"\bwith_length!(\(.*?) =>", r"with_length \1,  ", source)
    return re.sub(r"\b(require|per_arm)!\(", r"\1 (", source)


def switch(original: str, changed: list[tuple[Mutant, str]]) -> str:
    """The original comes first, so that a type error points at a mutant's own line."""
    site = changed[0][0].number
    for mutant, _ in changed:
        mutant.site = site
    numbers = " | ".join(str(mutant.number) for mutant, _ in changed)
    arms = "".join(
        f"{m.number} => {' '.join(x.split())}, // mutant {m.number}\n" for m, x in changed
    )
    return (
        f"(match crate::mutation::active({site}) {{ n_ if !matches!(n_, {numbers}) => {original},\n"
        f"{arms}_ => unreachable!() }})"
    )


def weave(source: str, mutants: list[Mutant]) -> str:
    """Sets the `site` of each mutant that finds its place."""
    text, waiting = source.encode(), defaultdict(list)
    for mutant in mutants:
        waiting[mutant.genre, mutant.start].append(mutant)

    def plain(node: Node) -> str:
        return text[node.start_byte : node.end_byte].decode()

    def copy(node: Node) -> str:
        parts, done = [], node.start_byte
        for child in node.children:
            parts += [text[done : child.start_byte].decode(), render(child)]
            done = child.end_byte
        return "".join(parts) + text[done : node.end_byte].decode()

    def binary(left: Node, operator: str, right: Node, found: list[Mutant]) -> str:
        a, b = render(left), render(right)
        if operator in ("&&", "||"):
            goes_on = switch(
                "l_" if operator == "&&" else "!l_",
                [(found[0], "!l_" if operator == "&&" else "l_")],
            )
            return f"(match ({a}) {{ l_ => if {goes_on} {{ {b} }} else {{ l_ }} }})"
        if operator in ("==", "!=", "<", ">", "<=", ">="):
            bound, names, use = f"(&({a}), &({b}))", "(l_, r_)", ("*l_", "*r_")
        elif operator.endswith("="):
            bound, names, use = f"({b})", "r_", (plain(left), "r_")
        else:
            bound, names, use = f"({a}, {b})", "(l_, r_)", ("l_", "r_")
        changed = [(m, f" {m.replacement} ".join(use)) for m in found]
        original = f"{a} {operator} r_" if names == "r_" else f" {operator} ".join(use)
        return f"(match {bound} {{ {names} => {switch(original, changed)} }})"

    def render(node: Node) -> str:
        parts, parent = [c for c in node.children if not c.is_extra], node.parent
        if parent is None:
            return copy(node)
        if node.type == "array_type" or re.match(r"(pub(\(\w+\))? )?(const|static) ", plain(node)):
            return plain(node)
        if node.type in ("binary_expression", "compound_assignment_expr"):
            if found := waiting["BinaryOperator", parts[1].start_byte]:
                return binary(parts[0], plain(parts[1]), parts[2], found)
        elif node.type == "unary_expression":
            if found := waiting["UnaryOperator", node.start_byte]:
                choice = switch(f"{plain(parts[0])}v_", [(found[0], "v_.clone()")])
                return f"(match ({render(parts[1])}) {{ v_ => {choice} }})"
        elif node.type == "block" and parent.type == "function_item":
            # An early return cannot have the same opaque type as the body.
            if (found := waiting["FnValue", parts[1].start_byte]) and "-> impl" not in plain(
                parent
            ):
                early = switch("()", [(m, f"return {m.replacement}") for m in found])
                return f"{{ {early}; {copy(node)} }}"
        elif node.type == "match_pattern":
            # Without its last arm, a match would not be exhaustive.
            if (found := waiting["MatchArm", node.start_byte]) and parent.next_named_sibling:
                return f"{copy(node)} if {switch('true', [(found[0], 'false')])}"
            if found := waiting["MatchArmGuard", parts[-1].start_byte]:
                guard = switch(render(parts[-1]), [(m, m.replacement) for m in found])
                return f"{plain(parts[0])} if {guard}"
        elif node.type.endswith("field_initializer") and (
            found := waiting["StructField", node.start_byte]
        ):
            base, field = plain(parent.named_children[-1]).removeprefix(".."), plain(parts[0])
            return f"{field}: {switch(render(parts[-1]), [(found[0], f'({base}).{field}')])}"
        return copy(node)

    parser = Parser(Language(tree_sitter_rust.language()))
    return render(parser.parse(open_macros(source).encode()).root_node)
