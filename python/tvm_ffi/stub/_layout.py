"""Where the blocks of a marked file stand among its own code.

The file is parsed with a placeholder in each block, so what the blocks hold now does not matter.
"""

from __future__ import annotations

import ast
import itertools

from ._markers import Block, MarkedFile
from ._statements import Import, flatten, last_name, local_name, names_of

# With a comma after it, this is both a statement and an item of a list.
_PLACEHOLDER = "_tvm_ffi_stubgen_block_"


def _is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


class Layout:
    def __init__(self, file: MarkedFile) -> None:
        self._file = file
        self._blocks = {block.begin + 1: block for block in file.blocks}
        tree = self._parse()
        # The class that each block is in, with its qualified name. The module's own have none.
        self.classes: dict[Block, tuple[str, ast.ClassDef]] = {}
        self._statements: set[Block] = set()
        self._visit(tree, "")
        self._check_places(tree)

        statements = list(flatten(tree.body))
        self.names = names_of(statements)
        self.defined = names_of(each for each in statements if not isinstance(each.node, Import))
        self.imported = {
            local_name(alias): f"{node.module}.{alias.name}"
            for node, _, _ in statements
            if isinstance(node, ast.ImportFrom) and not node.level
            for alias in node.names
        }
        has_doc = ast.get_docstring(tree) is not None
        head = [*tree.body[:has_doc], *itertools.takewhile(_is_future, tree.body[has_doc:])]
        comments = itertools.takewhile(lambda line: line[0] == "#", file.text.lines())
        starts = [len(list(comments)), *(block.begin for block in file.blocks)]
        # The index of the line where an import section can go.
        self.start = (head[-1].end_lineno or 0) if head else min(starts)
        # Only a block that comes before all the file's code can hold a future import.
        first = self._blocks.get(tree.body[len(head)].lineno) if tree.body[len(head) :] else None
        self.opening = first if first and first.kind == "import-section" else None
        has_future = self.imported.get("annotations") == "__future__.annotations"
        self.evaluates_annotations = not (
            has_future or self.opening or file.text.path.suffix == ".pyi"
        )

    def _parse(self) -> ast.Module:
        lines = [line.rstrip("\r\n") for line in self._file.text.lines()]
        for block in self._file.blocks:
            lines[block.begin : block.end] = [""] * (block.end - block.begin)
            lines[block.begin] = f"{block.indent}{_PLACEHOLDER},"
        try:
            return ast.parse("\n".join(lines))
        except (SyntaxError, ValueError) as error:
            message = f"with its blocks filled, this is not valid Python: {error.args[0]}"
            raise self._file.error((getattr(error, "lineno", 0) or 1) - 1, message) from None

    def _visit(self, owner: ast.Module | ast.ClassDef, path: str) -> None:
        for node, _, _ in flatten(owner.body):
            if isinstance(node, ast.ClassDef):
                self._visit(node, f"{path}.{node.name}" if path else node.name)
            elif block := self._blocks.get(node.lineno):
                self._statements.add(block)
                if isinstance(owner, ast.ClassDef):
                    self.classes[block] = path, owner

    def _check_places(self, tree: ast.Module) -> None:
        displays = (each for each in ast.walk(tree) if isinstance(each, ast.List | ast.Tuple))
        items = {
            item.lineno for each in displays for item in each.elts if item.lineno > each.lineno
        }
        for line, block in self._blocks.items():
            if block.kind == "__all__":
                place, fits = "between the brackets of a list", line in items
            elif block.kind == "object":
                place, fits = "in the body of a class", block in self._statements
            else:
                place = "at the top level of the module"
                fits = block in self._statements and block not in self.classes
            if not fits:
                raise self._file.error(block.begin, f"this block must be {place}")

    def neighbours(self, block: Block) -> set[str]:
        """What the user's code defines in the class or the module of a block."""
        if block not in self.classes:
            return self.defined
        return names_of(flatten(self.classes[block][1].body))

    def registered_key(self, block: Block) -> str | None:
        """The type key that the decorator of a block's class gives it."""
        for each in self.classes[block][1].decorator_list if block in self.classes else ():
            if isinstance(each, ast.Call) and last_name(each) in ("register_object", "c_class"):
                key = getattr(each.args[0], "value", None) if each.args else None
                return key if isinstance(key, str) else None
        return None

    def is_whole_body(self, block: Block) -> bool:
        """Whether its class would have no body without it."""
        return block in self.classes and len(self.classes[block][1].body) == 1
