# Bash completion for gpuring.
#
# Ring names come from other programs, so they never pass through compgen -W or eval, which would
# run any $(...) in them. Commands, options and formats are read from the tool's own help.

# Offers the lines of standard input that start with $1, quoted for the shell.
_gpuring_offer() {
    local typed=$1 line quoted
    while IFS= read -r line; do
        printf -v quoted %q "$line"
        # A first ~ or # is special too, and older shells leave it bare.
        [[ $quoted == [~#]* ]] && quoted=\\$quoted
        case $typed in
        \'*) [[ $line == "${typed:1}"* && $line != *\'* ]] && COMPREPLY+=("$line") ;;
        \"*) [[ $line == "${typed:1}"* && $line != *[\"\\\$\`!]* ]] && COMPREPLY+=("$line") ;;
        *) [[ $quoted == "$typed"* || $line == "$typed"* ]] && COMPREPLY+=("$quoted") ;;
        esac
    done
}

# Prints the lines under the heading $1 of the help on standard input.
_gpuring_section() {
    sed -n "/^$1:/,/^\$/{/^ /p;}"
}

_gpuring() {
    local tool=${1/#\~\//$HOME/} typed=$2 command=${COMP_WORDS[1]}
    local words=() word help option='' operands=0 options_end='' i
    COMPREPLY=()

    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _gpuring_offer "$typed" < <(
            "$tool" --help | _gpuring_section Commands | awk '{ print $1 }'
            ((COMP_CWORD == 1)) && printf '%s\n' --help --version
        )
        return 0
    fi
    help=$("$tool" help "$command" 2>/dev/null) || return 0

    # Bash splits words at : = and @, and replaces only the last part. Join them again.
    local rest=${COMP_LINE:0:COMP_POINT}
    for ((i = 0; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        [[ $rest == [[:blank:]]* || $i == 0 ]] && words+=('')
        rest=${rest#"${rest%%[![:blank:]]*}"}
        ((i == COMP_CWORD)) && word=$rest
        rest=${rest#"$word"}
        words[-1]+=$word
    done
    local current=${words[-1]}
    local kept=${current%"$typed"}
    [[ $kept == [\'\"] ]] && kept=''

    for word in "${words[@]:2:${#words[@]}-3}"; do
        if [[ $option ]]; then
            option=''
        elif [[ $options_end || $word != -?* ]]; then
            operands=$((operands + 1))
        elif [[ $word == -- ]]; then
            options_end=1
        elif [[ $word == -o || $help == *" $word "[A-Z]* ]]; then
            option=$word
        fi
    done
    if [[ ! $options_end && $current == --*=* ]]; then
        option=${current%%=*} current=$typed kept=''
    fi

    if [[ $option == --memory ]]; then
        _gpuring_offer "$current" < <(printf '%s\n' auto device host)
    elif [[ $option == --decode ]]; then
        _gpuring_offer "$current" < <(printf '%s\n' auto gpu vulkan cuda cpu)
    elif [[ $option == --format || $option == --convert ]]; then
        _gpuring_offer "$current" < <(_gpuring_section Formats <<<"$help" | grep -o '[^ ]\+')
    elif [[ $option == --unix-group ]]; then
        _gpuring_offer "$current" < <(compgen -g)
    elif [[ $option == -o || $option == --output || $option == --list || $option == --*-file ]]; then
        compopt -o default 2>/dev/null
    elif [[ $option ]]; then
        return 0
    elif [[ ! $options_end && $current == -* ]]; then
        _gpuring_offer "$current" < <(
            _gpuring_section Options <<<"$help" | sed 's/^ *\(-., \)\?\(--[a-z-]*\).*/\2/'
        )
    elif [[ $command == cameras ]]; then
        [[ $current == *=* ]] && compopt -o default 2>/dev/null
    elif [[ $command == import ]]; then
        return 0
    elif [[ ($operands == 0 || $command =~ ^(record|export|why|trace)$) && ${help%%$'\n'*} == *NAME* ]]; then
        _gpuring_offer "$current" < <(
            "$tool" ls --names 2>/dev/null | if [[ $options_end ]]; then cat; else grep -av '^-'; fi
        )
        COMPREPLY=("${COMPREPLY[@]#"$kept"}")
    elif [[ ${help%%$'\n'*} == *'[FILE'* || $command =~ ^(replay|repair)$ ]]; then
        compopt -o default 2>/dev/null
    fi
    return 0
}

complete -F _gpuring gpuring
