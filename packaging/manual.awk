# Turns one --help text into a section of the manual page. `command` is empty for the overview.

function escape(text,    result, at, letter) {
    for (at = 1; at <= length(text); at++) {
        letter = substr(text, at, 1)
        if (letter == "\\")
            letter = "\\e"
        else if (letter == "-")
            letter = "\\-"
        else if (letter == "'")
            letter = "\\(aq"
        result = result letter
    }
    return "\\&" result
}

function trim(text) {
    sub(/^ +/, "", text)
    return text
}

# Ends the part before, and starts one of another kind.
function begin(kind, macros) {
    if (part == kind)
        return
    if (part == "usage")
        print ".fi"
    if (part == "example")
        print ".EE"
    if (macros)
        print macros
    part = kind
}

# How long the name is at the start of a list's entry: its options and their values, or one word.
function name_length(entry) {
    if (match(entry, /^(-[A-Za-z], )?--?[-A-Za-z0-9]+( [A-Z][A-Z_=.:]*| [a-z]+(\|[a-z]+)+)?( |$)/))
        return RLENGTH
    return match(entry, /  /) ? RSTART : length(entry)
}

BEGIN { print command ? ".SH UCOV " toupper(command) : ".SH DESCRIPTION" }
END { begin("") }

/^$/ { begin(""); next }

/^Usage:/ || (part == "usage" && /^ /) {
    begin("usage", ".nf")
    sub(/^Usage:/, "")
    print "\\fB" escape(trim($0)) "\\fR"
    next
}

/^Examples?:$/ { begin("example", ".SS " substr($0, 1, length($0) - 1) "\n.EX"); next }
part == "example" && /^ / { print escape(substr($0, 3)); next }

/^[A-Z][a-z]+:$/ { begin("heading", ".SS " substr($0, 1, length($0) - 1)); next }

/^  [^ ]/ || /^      --/ {
    begin("list")
    entry = trim($0)
    size = name_length(entry)
    name = substr(entry, 1, size)
    sub(/ +$/, "", name)
    print ".TP\n\\fB" escape(name) "\\fR"
    if (size < length(entry))
        print escape(trim(substr(entry, size + 1)))
    next
}

part == "list" && /^ / { print escape(trim($0)); next }

{ begin("text", part == "heading" ? "" : ".PP"); print escape(trim($0)) }
