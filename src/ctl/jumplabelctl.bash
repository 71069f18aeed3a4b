# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for jumplabelctl(1). Flag names come from the first socket on the command line.

# A name is the service's text, so it is matched here and never expanded, as compgen -W would.
_jumplabelctl_names() {
	local program=$1 socket=$2 typed=$3 suffix=$4 name
	[[ $socket ]] || return
	while read -r name _; do
		[[ $name == "$typed"* ]] && COMPREPLY+=("$(printf %q "$name")$suffix")
	done < <("$program" -s "$socket" -t 1 list 2>/dev/null | tail -n +2)
}

_jumplabelctl() {
	local typed=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
	local command='' socket='' option='' word choices=''
	COMPREPLY=()

	# Bash makes a word of each "=".
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		case $option:$word in
		*:=) ;;
		socket:*) socket=${socket:-$word} option= ;;
		timeout:*) option= ;;
		:-s | :--socket) option=socket ;;
		:-t | :--timeout) option=timeout ;;
		:-*) ;;
		*) command=${command:-$word} ;;
		esac
	done
	[[ $typed == = ]] && typed='' before='='

	if [[ $option == socket ]]; then
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$typed")
	elif [[ $option ]]; then
		return
	elif [[ $typed == -* ]]; then
		choices='--socket --timeout --json --help --version'
	elif [[ ! $command ]]; then
		choices='list set sites stats history'
	elif [[ $command == set && $before == = ]]; then
		choices='on off default'
	elif [[ $command == set ]]; then
		compopt -o nospace 2>/dev/null
		_jumplabelctl_names "$1" "$socket" "$typed" =
	elif [[ $command != stats ]]; then
		_jumplabelctl_names "$1" "$socket" "$typed" ''
	fi
	[[ $choices ]] && mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$typed")
	return 0
}

complete -F _jumplabelctl jumplabelctl
