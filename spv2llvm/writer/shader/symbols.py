"""A shader's variables and signatures, whose types and layouts its metadata states."""

from __future__ import annotations

from spv2llvm.errors import UnsupportedError
from spv2llvm.ir.constants import NUMBERS, Undefined, Zero
from spv2llvm.ir.instructions import Alloca
from spv2llvm.ir.types import Type
from spv2llvm.ir.values import Function, Global, Value, Variable
from spv2llvm.mapping.calls import name_of
from spv2llvm.mapping.declarations import Decl
from spv2llvm.mapping.memory import Memory
from spv2llvm.mapping.storage import EXPLICIT, storage_class
from spv2llvm.spirv.grammar import STORAGE
from spv2llvm.writer.capabilities import type_needs
from spv2llvm.writer.emit import decorations
from spv2llvm.writer.emit.symbols import Symbols, Used, is_defined


class ShaderSymbols(Symbols):
    """Declares variables and parameters in the types that the original shader gave them."""

    def storage(self, variable: Value) -> str:
        own = storage_class(variable.type.addrspace)
        return "Private" if own in ("Function", "Generic") else own

    def pointee(self, root: Value) -> Memory | None:
        """What a shader's variable, parameter or texel pointer holds. None if it is untyped."""
        out = self.out
        if isinstance(root, Variable):
            decl = out.decoder.type_of(root)
            if not decl and "spirv.Untyped" in root.metadata:
                return None
            if not decl and self.storage(root) in EXPLICIT:
                raise UnsupportedError(
                    f"{root.ref} is in {self.storage(root)} storage, and has no !spirv.Type "
                    "to give its layout"
                )
            return out.layouts.stored(decl or out.decl(self.held(root)), self.storage(root))
        if name_of(root) == "ImageTexelPointer":
            image = root.operands[0]
            while image.operands:
                image = image.operands[0]
            if not isinstance(image, Variable):
                raise UnsupportedError("a texel pointer must lead into a variable")
            held = self.pointee(image)
            if held and held.decl.innermost.op != "TypeImage":
                raise UnsupportedError(f"{image.ref} has no texels, as it is not an image")
            return out.layouts.of(held.decl.innermost.operands[0], False) if held else None
        decl = (
            out.decl(root.allocated)
            if isinstance(root, Alloca)
            else self.parameters.get(root) or out.decoder.type_of(root)
        )
        return out.layouts.stored(decl, storage_class(root.type.addrspace)) if decl else None

    def is_kept(self, variable: Variable) -> bool:
        return True  # a declaration is a resource that the host may bind

    def _is_interface(self, value: Global) -> bool:
        is_own = storage_class(value.addrspace) in ("Workgroup", "Private")
        return isinstance(value, Variable) and not is_own

    def _check(self, variable: Variable, storage: str) -> None:
        value = variable.initializer
        is_set = value and not isinstance(value, Undefined)
        if storage == "CrossWorkgroup" or (is_set and storage == "UniformConstant"):
            raise UnsupportedError(f"a shader cannot keep {variable.ref} in {storage} storage")
        is_zero = isinstance(value, Zero) or (isinstance(value, NUMBERS) and not value.bits)
        if storage == "Workgroup" and is_set and not is_zero:
            raise UnsupportedError(f"{variable.ref} is in Workgroup storage, and is not all zeros")

    def _initial_value(self, variable: Variable, value: Value, decl: Decl, used: Used) -> int:
        made = Decl("", decl)
        made.become(value)
        return self.out.declare(made)

    def _decorate(self, id: int, variable: Variable, memory: Memory | None) -> None:
        out, storage = self.out, self.storage(variable)
        is_shared_block = memory and storage == "Workgroup" and memory.decl.is_block
        if is_shared_block or "spirv.Initializer" in variable.metadata:
            # These are not LLVM's to optimise, and so only look external.
            decorations.add(out, id, out.decoder.decorations(variable))
        else:
            self.link(id, variable, is_defined(variable))
        if memory:
            type_needs.in_storage(memory.decl, storage, out.needs)

    def _signature(self, function: Function, type: Type, stated: Decl | None) -> Decl:
        if stated:
            return stated
        decl, decls = self.out.decl, [self.out.decl(type.return_type)]
        for argument, each in zip(function.args, type.fields):
            held = self.parameters.get(argument)
            decls.append(Decl("TypePointer", STORAGE["Function"], held) if held else decl(each))
        return Decl("TypeFunction", *decls)
