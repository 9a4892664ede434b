# For maint/lint. Reads FILE:LINE:#include lines, and prints those that break the order of the layers.

# The longest start of the path that is a layer.
function layer_of(path) {
    while (sub(/\/[^\/]*$/, "", path))
        if (path in depth)
            return path
    return ""
}

BEGIN {
    FS = "[:\"<>]"
    for (line = split(layers, lines, ";"); line > 0; line--)
        for (count = split(lines[line], folders, " "); count > 0; count--)
            depth[folders[count]] = line
}

{
    own = layer_of(substr($1, length(tree) + 1))
    other = layer_of("netmod_secure/" $4) layer_of("src/" $4)
    # The kinds of link share the interface in link/, where transport_set joins them.
    if (index(own, "netmod_secure/link/") == 1 && other == "netmod_secure/link" && $4 !~ /transport_set/)
        next
    if (own == "" || $4 ~ /^ucp\// || ($4 ~ /^uc[st]\// && $1 !~ /link\/rdma\/connected\//))
        print
    else if (/#include "/ && other != "" && other != own && depth[other] <= depth[own])
        print
}
