"""Reads an object file's symbols and sections, and edits its symbol table before LLVM links it.

LLVM tells only the addresses of global symbols, and runs no initialisers of an object file. So a
global symbol is added at the start of each array of initialisers, and imports that must go through
a hook are renamed. The edited tables are appended to the file; nothing in it moves.
"""

from __future__ import annotations

import mmap
import platform
import struct
from typing import NamedTuple

from ..registry import get_global_func

_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_RELOCATION_SIZE = 24
_MOST_ZEROS = 1 << 40

_MACHINES = {3: "i386", 21: "ppc64", 22: "s390x", 40: "arm", 62: "x86_64", 183: "aarch64"}
_MACHINES |= {190: "CUDA", 224: "AMD GPU", 243: "riscv"}
_RELOCATABLE = 1
_SYMTAB, _STRTAB, _RELA, _NOBITS = 2, 3, 4, 8
_ALLOCATED = 0x2
_GLOBAL = 1
_COMMON = 0xFFF2
_TLS_SYMBOL, _IFUNC = 6, 10
_INTERNAL, _HIDDEN = 1, 2
_ABSOLUTE_32_BIT = {10, 11}  # R_X86_64_32 and R_X86_64_32S

# Our headers keep two variables for each thread, each behind a function that the core replaces.
# In objects built with the headers of 0.1.14 they are in thread-local storage.
THREAD_STATE_GETTERS: tuple[str, ...] = tuple(get_global_func("ffi._ObjectCodeThreadGetters")())
# The assembler for aarch64 also puts a marker, "$d", in the section of such a variable.
_EMULATED = (*(f"_ZZ{getter[2:]}E" for getter in THREAD_STATE_GETTERS), "$d")

_OTHER_FORMATS = {
    b"BC\xc0\xde": "holds LLVM bitcode and no machine code; compile it without -flto",
    b"!<ar": "is an archive; extract its objects with `ar x`",
    b"\xcf\xfa\xed\xfe": "is a Mach-O file, for macOS",
}


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Symbol(NamedTuple):
    """A global symbol, and its position in the table."""

    number: int
    section: int
    weak: bool
    hidden: bool

    @property
    def defined(self) -> bool:
        return self.section != 0


class Calls(NamedTuple):
    """An array of initialisers or finalisers. Lower priorities come first."""

    priority: int
    symbol: str
    length: int


def _text(strings: bytes | bytearray, offset: int) -> str:
    return strings[offset : strings.index(0, offset)].decode()


class ObjectFile:
    """A relocatable ELF file for this machine. Anything else raises RuntimeError."""

    def __init__(self, label: str, data: bytes) -> None:
        self.label = label
        self._data = data
        try:
            self._read_sections()
            self._read_symbols()
            self._drop_needless_relocations()
            self._pack_unwind_table()
        except (struct.error, IndexError, TypeError, ValueError) as error:
            raise self.refusal("is truncated or damaged") from error

    def refusal(self, reason: str) -> RuntimeError:
        """Return the error that says why this file cannot be loaded."""
        return RuntimeError(f"Cannot load {self.label}: it {reason}")

    def _contents(self, section: _Section) -> bytes:
        return self._data[section.offset : section.offset + section.size]

    def _read_sections(self) -> None:
        data = self._data
        if not data.startswith(b"\x7fELF"):
            raise self.refusal(_OTHER_FORMATS.get(data[:4], "is not an ELF object file"))
        machine = int.from_bytes(data[18:20], "little" if data[5] == 1 else "big")
        ident, kind, *_, self._table, _, _, _, _, _, count, names = _HEADER.unpack_from(data)
        target, ours = _MACHINES.get(machine, f"machine {machine}"), platform.machine()
        if target != ours or ident[4:6] != b"\x02\x01":
            bits = 32 * ident[4]
            raise self.refusal(f"is for {bits}-bit {target}, and this machine is {ours}")
        if kind != _RELOCATABLE:
            raise self.refusal("is already linked; give a shared library a name that ends in .so")
        if count == 0:
            raise self.refusal("has too many sections; link it into a shared library")
        table = data[self._table : self._table + count * _SECTION.size]
        self._sections = [_Section(*fields) for fields in _SECTION.iter_unpack(table)]
        if len(self._sections) != count or any(self._sections[0]):
            raise ValueError("the section table is incomplete")
        self._section_names = self._contents(self._sections[names])
        if self._sections[names].kind != _STRTAB or self._section_names[-1] != 0:
            raise ValueError("the sections have no names")
        for section in self._sections:
            self._check(section)

    def _check(self, section: _Section) -> None:
        """Catch what LLVM takes for granted, and would end the process over."""
        end = section.size if section.kind == _NOBITS else section.offset + section.size
        sound = end <= (_MOST_ZEROS if section.kind == _NOBITS else len(self._data))
        sound &= section.address == 0 and section.alignment.bit_count() <= 1
        sound &= section.name < len(self._section_names)
        if section.kind == _RELA and section.size and sound:
            offsets = memoryview(self._contents(section)).cast("Q")[:: _RELOCATION_SIZE // 8]
            target = self._sections[section.info]
            sound = max(offsets) < target.size and target.kind != _NOBITS
            sound |= not target.flags & _ALLOCATED
        if not sound:
            raise ValueError("a section's header is wrong")
        if section.flags & _ALLOCATED and section.alignment > mmap.PAGESIZE:
            raise self.refusal(f"aligns data to {section.alignment} bytes, which is over a page")

    def _read_symbols(self) -> None:
        tables = [i for i, section in enumerate(self._sections) if section.kind == _SYMTAB]
        if not tables:
            raise self.refusal("has no symbols")
        self._symtab = tables[0]
        table = self._sections[self._symtab]
        self._symbols = bytearray(self._contents(table))
        self._strings = bytearray(self._contents(self._sections[table.link]))
        self.symbols: dict[str, Symbol] = {}
        for number, (name, info, other, section, _, _) in enumerate(
            _SYMBOL.iter_unpack(self._symbols)
        ):
            if info & 0xF in (_TLS_SYMBOL, _IFUNC):
                self._refuse_unless_emulated(_text(self._strings, name), info & 0xF)
            if number >= table.info:
                weak = info >> 4 != _GLOBAL or section == _COMMON
                symbol = Symbol(number, section, weak, other & 3 in (_INTERNAL, _HIDDEN))
                self.symbols[_text(self._strings, name)] = symbol
        if "__gnu_lto_slim" in self.symbols:
            raise self.refusal("holds no machine code; compile it without -flto")
        if b"\0.ctors\0" in self._section_names or b".rela.ctors" in self._section_names:
            raise self.refusal("lists its initialisers in .ctors; compile it with -fuse-init-array")

    def _refuse_unless_emulated(self, name: str, kind: int) -> None:
        if not name.startswith(_EMULATED):
            feature = "the ifunc" if kind == _IFUNC else "the thread-local variable"
            raise self.refusal(f"uses {feature} {name}, which only a shared library can")

    def _drop_needless_relocations(self) -> None:
        """Spare LLVM the debug information, and turn the thread state's getters into imports."""
        getters = {n: self.symbols[n] for n in THREAD_STATE_GETTERS if n in self.symbols}
        for name, getter in getters.items():
            if name not in _text(self._section_names, self._sections[getter.section].name):
                raise self.refusal("has had its functions' sections merged; pass its parts instead")
        bodies = {getter.section for getter in getters.values()}
        for index, section in enumerate(self._sections):
            if section.kind == _RELA and (
                section.info in bodies or not self._sections[section.info].flags & _ALLOCATED
            ):
                self._sections[index] = section._replace(size=0)
        for name, getter in getters.items():
            self._redefine(getter, self._entry(name, 0))
            self.symbols[name] = getter._replace(section=0)
        # Only the getters called it.
        self.symbols.pop("__tls_get_addr", None)

    def _pack_unwind_table(self) -> None:
        """Keep LLVM from padding where it drops an unused record: a zero word ends the table."""
        for index, section in enumerate(self._sections):
            if self._section_names.startswith(b".eh_frame\0", section.name):
                self._sections[index] = section._replace(alignment=4)

    def _redefine(self, symbol: Symbol, entry: bytes) -> None:
        offset = symbol.number * _SYMBOL.size
        self._symbols[offset : offset + _SYMBOL.size] = entry

    def has_absolute_addresses(self) -> bool:
        """Whether the code can only run in the first 4 GB of memory, as without -fPIC."""
        loaded = (self._contents(section) for section in self._sections if section.kind == _RELA)
        return platform.machine() == "x86_64" and any(
            _ABSOLUTE_32_BIT.intersection(table[8::_RELOCATION_SIZE]) for table in loaded
        )

    def _add_string(self, text: str) -> int:
        offset = len(self._strings)
        self._strings += text.encode() + b"\0"
        return offset

    def rename(self, old: str, new: str) -> None:
        """Give a global symbol another name."""
        offset = self.symbols[old].number * _SYMBOL.size
        struct.pack_into("<I", self._symbols, offset, self._add_string(new))

    def _entry(self, name: str, section: int) -> bytes:
        return _SYMBOL.pack(self._add_string(name), _GLOBAL << 4, 0, section, 0, 0)

    def add_anchor(self, name: str) -> bool:
        """Define `name`, whose lookup links the whole file; False if the file is empty.

        The anchor also serves as `__dso_handle`, which must lie near the code that refers to it.
        """
        loaded = (i for i, s in enumerate(self._sections) if s.flags & _ALLOCATED and s.size)
        section = next(loaded, None)
        if section is None:
            return False
        handle = self.symbols.get("__dso_handle")
        if handle is None or handle.defined:
            self._symbols += self._entry(name, section)
        else:
            self._redefine(self.symbols.pop("__dso_handle"), self._entry(name, section))
        return True

    def mark_calls(self, stem: str, prefix: str) -> list[Calls]:
        """Put a symbol at each section called `stem` or `stem.<priority>`, and list them."""
        found = []
        if stem.encode() not in self._section_names:
            return []
        for index, section in enumerate(self._sections):
            if self._section_names.startswith(stem.encode(), section.name) and section.size:
                digits = _text(self._section_names, section.name)[len(stem) + 1 :]
                priority = int(digits) if digits.isdigit() else 1 << 16
                found.append(Calls(priority, f"{prefix}{stem}.{index}", section.size // 8))
                self._symbols += self._entry(found[-1].symbol, index)
                # Without its dot, LLVM no longer makes up a symbol that would clash between files.
                self._sections[index] = section._replace(name=section.name + 1)
        return found

    def edited(self) -> bytes:
        """Return the file with the changes made so far."""
        data = bytearray(self._data)
        sections = list(self._sections)
        strtab = sections[self._symtab].link
        for index, table in ((self._symtab, self._symbols), (strtab, self._strings)):
            data += bytes(-len(data) % 8)
            sections[index] = sections[index]._replace(offset=len(data), size=len(table))
            data += table
        headers = b"".join([_SECTION.pack(*section) for section in sections])
        data[self._table : self._table + len(headers)] = headers
        return bytes(data)
