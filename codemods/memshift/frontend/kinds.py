"""The values of libclang's enumerations, which its ABI keeps stable."""

STRUCT, UNION, ENUM, FIELD, ENUM_CONSTANT = 2, 3, 5, 6, 7
FUNCTION, VARIABLE, PARAMETER, TYPEDEF = 8, 9, 10, 20
TYPE_NAME, FIELD_NAME = 43, 47
UNEXPOSED, NAME, MEMBER, CALL, INTEGER, FLOATING = 100, 101, 102, 103, 106, 107
STRING, CHARACTER, PARENTHESES, UNARY, SUBSCRIPT = 109, 110, 111, 112, 113
BINARY, COMPOUND_ASSIGNMENT, CONDITIONAL, CAST = 114, 115, 116, 117
COMPOUND_LITERAL, INITIALIZER_LIST, STATEMENT_EXPRESSION, GENERIC = 118, 119, 121, 122
SIZE_OF = 136
BLOCK, IF, SWITCH, WHILE, DO, FOR, RETURN, ASSEMBLY = 202, 205, 206, 207, 208, 209, 214, 215
DECLARATION_STATEMENT = 231
STATIC_ASSERT = 602

DECLARATIONS = range(1, 40)
EXPRESSIONS = range(100, 200)
ATTRIBUTES = range(400, 500)
PREPROCESSING = range(500, 504)

VOID, POINTER, RECORD, ENUMERATION, ATOMIC = 2, 101, 105, 106, 177
INTEGERS = range(3, 21)
FLOATS = (21, 22, 23, 100)
FUNCTIONS = (110, 111)
PROTOTYPED = 111
ARRAYS = (112, 114, 115)

EXTERNAL_LINKAGE = 4
NO_LINKAGE = 1

BINARY_OPERATORS = (
    *("", ".*", "->*", "*", "/", "%", "+", "-", "<<", ">>", "<=>", "<", ">", "<=", ">=", "=="),
    *("!=", "&", "^", "|", "&&", "||", "=", "*=", "/=", "%=", "+=", "-=", "<<=", ">>=", "&="),
    *("^=", "|=", ","),
)
UNARY_OPERATORS = ("", "++", "--", "++", "--", "&", "*", "+", "-", "~", "!", "", "", "+", "")
