#compdef convene
# Completion for zsh. The program itself knows what can come next.
local -a offers=(${(f)"$(${~words[1]} --complete "${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
if [[ $offers[1] == :files ]]; then
    _files
else
    compadd -a offers
fi
