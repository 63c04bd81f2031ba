# Makes man pages from the public headers, so that the API's text is written once.
#
#   awk -v out=DIRECTORY -v version=VERSION -f api.awk HEADER... gpuring.7.in
#
# Each call and type gets a section 3 page, from its declaration and the comment above it. In
# gpuring.7.in, @INDEX@ becomes the sections with their pages, and @CONSTANTS@ the macros.

function replace(text, old, new,    at, result) {
    while ((at = index(text, old)) > 0) {
        result = result substr(text, 1, at - 1) new
        text = substr(text, at + length(old))
    }
    return result text
}

function escape(text) {
    return replace(replace(text, "\\", "\\e"), "-", "\\-")
}

# Comment text as roff paragraphs, with the API's own names and errno values in bold.
function prose(text,    lines, count, i, line, result) {
    count = split(text, lines, "\n")
    for (i = 1; i <= count; i++) {
        line = replace(" " lines[i], " -", " \\-")
        gsub(/(gpuring|GPURING)_[A-Za-z0-9_]+|\\-E[A-Z]+/, "\\fB&\\fR", line)
        result = result (lines[i] == "" ? ".PP" : "\\&" substr(line, 2)) "\n"
    }
    return result
}

function verbatim(code) {
    return ".nf\n" escape(code) "\n.fi\n"
}

# A prototype too wide for a terminal, with one parameter on each line.
function fold(code) {
    gsub(/\n +/, " ", code)
    if (length(code) > 72) {
        sub(/\(/, "(\n    ", code)
        gsub(/, /, ",\n    ", code)
    }
    return code
}

function summary(name,    text) {
    text = replace(comments[name], "\n", " ")
    if (kinds[name] != "call")
        return kinds[name] " " name
    sub(/([.:] .*|\.)$/, "", text)
    return text ~ /^.[a-z ]/ ? tolower(substr(text, 1, 1)) substr(text, 2) : text
}

# The pages that a page mentions, and for a type, the pages that mention it.
function see_also(name,    i, other, result) {
    for (i = 1; i <= total; i++) {
        other = names[i]
        if (other != name && ((name, other) in mentions ||
                              kinds[name] != "call" && (other, name) in mentions))
            result = result ".BR " other " (3),\n"
    }
    return result ".BR gpuring (7)\n"
}

function write_page(name,    file) {
    file = out "/" name ".3"
    printf ".TH %s 3 %s \"gpuring %s\"\n.nh\n.ad l\n", toupper(name), date, version > file
    printf ".SH NAME\n%s \\- %s\n", name, summary(name) > file
    printf ".SH LIBRARY\nlibgpuring (pkg\\-config \\-\\-cflags \\-\\-libs gpuring)\n" > file
    printf ".SH SYNOPSIS\n%s", verbatim("#include <" headers[name] ">\n\n" codes[name]) > file
    if (comments[name] != "")
        printf ".SH DESCRIPTION\n%s", prose(comments[name]) > file
    if (codes[name] ~ /^int /)
        printf ".SH ERRORS\nA failure gives a negative errno, and a message in\n.BR gpuring_error (3).\n" > file
    printf ".SH SEE ALSO\n%s", see_also(name) > file
    close(file)
}

function find_mentions(name,    words, count, i) {
    count = split(comments[name] " " codes[name], words, /[^A-Za-z0-9_]+/)
    for (i = 1; i <= count; i++)
        if (words[i] in page_of)
            mentions[name, page_of[words[i]]] = 1
}

function end_comment(    lines) {
    sub(/\n+$/, "", comment)
    if (comment !~ /^== .* ==/)
        return
    split(comment, lines, "\n")
    section = substr(lines[1], 4, length(lines[1]) - 6)
    comment = substr(comment, length(lines[1]) + 3)
    index_text = index_text ".SS " section "\n" prose(comment)
    comment = ""
}

function end_declaration(    name, words, count, i) {
    if (code ~ /^(struct|enum) [a-z_]+ \{/) {
        split(code, words, " ")
        name = words[2]
        kinds[name] = words[1]
    } else if (code ~ /^typedef /) {
        match(code, /[a-z_]+;/)
        name = substr(code, RSTART, RLENGTH - 1)
        kinds[name] = "type"
    } else if (match(code, /gpuring_[a-z_0-9]+\(/)) {
        name = substr(code, RSTART, RLENGTH - 1)
        kinds[name] = "call"
        if (comment == "") {
            print "api.awk: " name " has no comment" > "/dev/stderr"
            failed = 1
        }
    }
    if (name != "") {
        names[++total] = name
        page_of[name] = name
        headers[name] = FILENAME
        sub(/.*\//, "", headers[name])
        sub(/_(desc|ring|inspect)/, "", headers[name])
        codes[name] = kinds[name] == "call" ? fold(code) : code
        comments[name] = comment
        count = kinds[name] == "enum" ? split(code, words, /[^A-Za-z0-9_]+/) : 0
        for (i = 1; i <= count; i++)
            if (words[i] ~ /^GPURING_/ && !(words[i] in page_of))
                page_of[words[i]] = name
        index_text = index_text ".TP\n.BR " name " (3)\n" prose(summary(name))
    }
    code = comment = ""
}

FILENAME !~ /\.h$/ {
    if ($1 == ".TH")
        date = $4
    if ($0 == "@INDEX@")
        overview = overview index_text
    else if ($0 == "@CONSTANTS@")
        overview = overview constants
    else
        overview = overview replace($0, "@VERSION@", version) "\n"
    next
}

code == "" && (in_comment || /^\/\*/) {
    if (!in_comment)
        comment = ""
    in_comment = $0 !~ /\*\/$/
    sub(/ *\*\/$/, "")
    sub(/^(\/| )\* ?/, "")
    comment = comment $0 "\n"
    if (!in_comment)
        end_comment()
    next
}

/^#define GPURING_[A-Z_]+(\(X\))? / {
    while (sub(/\\$/, "") && (getline more) > 0)
        $0 = $0 more
    gsub(/ +/, " ")
    constants = constants ".TP\n.B " $2 "\n" escape(substr($0, length($2) + 10)) "\n"
    if (comment != "")
        constants = constants ".br\n" prose(comment)
    comment = ""
    next
}

code == "" && /^(#|extern "C"|\}|$)/ {
    next
}

{
    code = code == "" ? $0 : code "\n" $0
    if (code ~ /\{/ ? $0 ~ /^(enum .*)?\};/ : $0 ~ /;$/)
        end_declaration()
}

END {
    for (n = 1; n <= total; n++)
        find_mentions(names[n])
    for (n = 1; n <= total; n++)
        write_page(names[n])
    printf "%s", overview > (out "/gpuring.7")
    exit failed
}
