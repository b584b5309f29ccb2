# shellcheck shell=bash
# Verbs and options come from --help, and the names of locks from the agent.

_nodelock_words() {
  "$@" --help 2>/dev/null | sed -n -E 's/^  (-.,)*(--[a-z-]+).*/\2/p'
}

_nodelock() {
  local current=${COMP_WORDS[COMP_CWORD]} verb='' word i operands=0
  local -a agent=() choices=()
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    case $word in
      --) compopt -o default -o bashdefault 2>/dev/null; return ;;
      --system | --user | --fleet) agent=("$word") ;;
      --socket | --agent-timeout | -E)
        [[ ${COMP_WORDS[i + 1]} != = ]] || ((i++))
        ((i++))
        [[ $word != --socket ]] || agent=(--socket "${COMP_WORDS[i]}") ;;
      --ttl | --wait | -w | --timeout | --reason | --slots | --max-hold | --grace | --cooldown | \
        --on-expiry | --on-failure | --also)
        [[ ${COMP_WORDS[i + 1]} != = ]] || ((i++))
        ((i++)) ;;
      -*) ;;
      *)
        [[ $verb != run ]] || ((++operands))
        verb=${verb:-$word} ;;
    esac
  done

  case ${COMP_WORDS[COMP_CWORD - 1]} in
    --socket) compopt -o default 2>/dev/null; return ;;
    --on-expiry | --on-failure) choices=(free halt) ;;
    --ttl | --wait | -w | --owner | --reason | --token | --after | --slots | --max-hold | --pid | \
      --grace | --limit | --agent-timeout | -E | --timeout | --cooldown | --since | -c) return ;;
    *)
      if ((operands > 1)); then # the arguments of run's command
        compopt -o default -o bashdefault 2>/dev/null
        return
      elif ((operands == 1)) && [[ $current != -* ]]; then
        mapfile -t choices < <(compgen -c -- "$current")
      elif [[ $current == -* ]]; then
        mapfile -t choices < <(_nodelock_words "$1" ${verb:+"$verb"})
      elif [[ -z $verb ]]; then
        mapfile -t choices < <("$1" --help | sed -n '/^Verbs/,/^$/s/^  \([a-z-]*\) .*/\1/p')
      else
        mapfile -t choices < <("$1" "${agent[@]}" --agent-timeout 300ms list --names 2>/dev/null)
      fi ;;
  esac

  # Not compgen -W, which would run a lock named $(command).
  COMPREPLY=()
  for word in "${choices[@]}"; do
    printf -v word %q "$word"
    [[ $word != "$current"* ]] || COMPREPLY+=("$word")
  done
}

_nodelock_reboot() {
  local current=${COMP_WORDS[COMP_CWORD]} words="check status request wait cancel pause unpause resume history metrics window maintenance excuse forget"
  [[ $current != -* ]] || words=$(_nodelock_words "$1")
  [[ ${COMP_WORDS[COMP_CWORD - 1]} != --on-expiry ]] || words="free halt keep"
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -F _nodelock nodelock
complete -o default -F _nodelock_reboot nodelock-reboot
