# Completion for bash. The program itself knows what can come next.
_convene() {
    local line=${COMP_LINE:0:COMP_POINT} words
    # Not COMP_WORDS, which bash also splits at the `:` of a URL. As there, `--option=value` is two words.
    read -ra words <<<"$line"
    [[ $line != *' ' ]] || words+=('')
    [[ ${words[-1]} != --*=* ]] || words=("${words[@]:0:${#words[@]}-1}" "${words[-1]%%=*}" "${words[-1]#*=}")
    mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)
    if [[ ${COMPREPLY[0]-} == :files ]]; then
        COMPREPLY=()
        compopt -o default
    fi
}
complete -F _convene convene
