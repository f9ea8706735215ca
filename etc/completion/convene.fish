# Completion for fish. The program itself knows what can come next.
function __convene_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l offers ($words[1] --complete $words[2..] "$typed" 2>/dev/null)
    if test "$offers[1]" = :files
        __fish_complete_path "$typed"
    else
        string join \n -- $offers
    end
end
complete -c convene -f -a '(__convene_complete)'
