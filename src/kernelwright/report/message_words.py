"""The words in the messages of compilers, linkers and GPU runtimes. None says anything of a user."""

_WORDS = """
a access address after aligned allocate allowed already ambiguous an and any architecture are
argument arguments array as asm assembly assert assertion assign assignment at attribute available
base be because been before between binary bind build but by call called can candidate cannot
capture cast class closing code command command-line compatible compile compiled compiler
configuration conflicting constant constexpr constraint constructor context conversion convert could
declaration declared deduce default defined definition deleted destroyed destructor detected device
device-side did different directive directory does driver duplicate emitted emulator encountered end
enum error errors ever exceeded exceeds execute execution exit expected expression extension failed
failure fault few file find flag for found from function global handle has have here holds host
identifier illegal image implicit in incompatible incomplete initialization initialize initializer
inline input instance instantiation instruction integer into invalid is it its kernel lambda launch
library limit line linker list load local lock lvalue machine macro many match matches matching mean
member memory mismatch missing more multiple must name named names namespace needs no non-const not
object of on one only open operand operands operation operator option or ordinal out output overload
overloaded parameter permitted pointer previous qualifier recognized redeclaration redefinition
reference register requested required requirement requires resources return returned run rvalue
scope shared size specialization specifier stack statement static stream struct such supported
symbol target template than that the this timed to too torch triggered type types unable undeclared
undefined unexpected unknown unqualified-id unrecognized unspecified unsupported usable use used
valid value variable version viable wait was when which while with without would you
"""
MESSAGE_WORDS = frozenset(_WORDS.split())
