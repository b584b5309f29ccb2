# Verbs and options come from --help, and the names of locks from the agent.

function __nodelock_choices
    set -l words (commandline -opc)
    set -l program $words[1]
    contains -- -- $words; and return
    argparse --ignore-unknown socket= agent-timeout= E= system user fleet json q/quiet condition \
        -- $words[2..] 2>/dev/null; or return
    set -l verb (string match -v -- '-*' $argv)[1]
    set -l agent $_flag_system $_flag_user $_flag_fleet --socket=$_flag_socket

    if contains -- "$words[-1]" --on-expiry --on-failure
        printf '%s\n' free halt
        string match -q -- '*-reboot' $program; and echo keep
    else if string match -q -- '-*' (commandline -ct)
        $program $verb --help 2>/dev/null | string replace -rf '^  (?:-.,)*(--[a-z-]+).*' '$1'
    else if string match -q -- '*-reboot' $program
        printf '%s\n' check status request wait cancel pause unpause resume history metrics window maintenance excuse forget
    else if test -z "$verb"
        $program --help | sed -n '/^Verbs/,/^$/s/^  \([a-z-]*\) *\(.*\)/\1\t\2/p'
    else
        $program $agent --agent-timeout 300ms list --names 2>/dev/null
    end
end

complete -c nodelock -n 'not contains -- -- (commandline -opc)' -f -a '(__nodelock_choices)'
complete -c nodelock -l socket -r -F
complete -c nodelock-reboot -f -a '(__nodelock_choices)'
