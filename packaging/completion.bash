# shellcheck shell=bash
# Bash completion for ucov. It asks the tool itself for its commands, options and choices.

# Each option of a command, with the name of its value if it has one: "--output FILE".
_ucov_options() {
    "$1" "$2" --help 2>/dev/null | sed -nE '
        s/^(Usage:)? +ucov .* (--[a-z-]+ [A-Z]{2,}).*/\2/p
        s/^ {2,6}((-[A-Za-z]), )?(--[a-z-]+)( [A-Z][A-Z_=]*| [a-z]+\|[a-z|]+)?( .*)?$/\3\4\n\2\4/p'
}

_ucov_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]#=}")
}

# Where this offers nothing, bash offers files.
_ucov_value() {
    local ucov=$1 command=$2 option=$3 value=$4
    case $value in
    *'|'*) _ucov_offer -W "${value//|/ }" ;;
    MODE | ENGINE | FORMAT | KEY | TABLE | LEVEL | SOURCE)
        # The refusal of an empty value lists the choices.
        _ucov_offer -W "$("$ucov" "$command" "$option" '' 2>&1 </dev/null |
            sed -n 's/,//g; s/.* takes one of \(.*\) not .*/\1/p')"
        ;;
    PID) _ucov_offer -W "$(cd /proc && echo [0-9]*)" ;;
    esac
}

_ucov() {
    local ucov=${1/#\~/$HOME} command=${COMP_WORDS[1]} previous=$3 index option value names=--help
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _ucov_offer -W "--help --version $("$ucov" --help 2>/dev/null |
            sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')"
        return
    fi
    for ((index = 2; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        if ((index + 1 == COMP_CWORD)) && [[ $2 != */* ]]; then
            _ucov_offer -c
        fi
        return
    done
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    while read -r option value; do
        if [[ $option == "$previous" && $value ]]; then
            _ucov_value "$ucov" "$command" "$option" "$value"
            return
        fi
        [[ $option == --* ]] && names+=" $option"
    done < <(_ucov_options "$ucov" "$command")
    if [[ $2 == -* ]]; then
        _ucov_offer -W "$names"
    fi
}

complete -o default -F _ucov ucov
