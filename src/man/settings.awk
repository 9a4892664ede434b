# Makes the manual page mpich-secure-settings(7) from the table in doc/settings.md.
function roff(text) {
    gsub(/\]\([^)]*\)|\[/, "", text)
    gsub(/-/, "\\-", text)
    while (sub(/`/, "\\fB", text))
        sub(/`/, "\\fR", text)
    return text
}

BEGIN {
    FS = " *[|] *"
    print ".TH MPICH-SECURE-SETTINGS 7 \"\" mpich-secure"
    print ".SH NAME\nmpich-secure-settings \\- the control variables of mpich-secure"
    print ".SH DESCRIPTION"
}
/^## / { exit }
/^#|^\|( Name|-)/ { next }
/^\|/ {
    gsub(/`/, "", $2)
    print ".TP\n.B MPIR_CVAR_CH4_SECURE_" $2
    print "\\&" roff($5) "\n.br\nAllowed: " roff($4) ". Default: " roff($3) "."
    next
}
/^$/ { if (begun) print ".PP"; next }
{ begun = 1; print "\\&" roff($0) }
END { print ".SH SEE ALSO\n.BR mpisecure (1),\n.BR mpiexec (1)" }
