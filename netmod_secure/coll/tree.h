#pragma once

#include "coll/comm_view.h"

#include <optional>

namespace mpisecure {

// A tree of ranks that enters each node once: a tree of the nodes' heads, and below each head a
// tree of its node.
struct TreeShape {
    Rank root;
    std::size_t head_place; // on the nodes that do not have the root
    std::size_t across;     // children of a head on other nodes; zero leaves the nodes apart
    std::size_t within;     // children of a rank on its own node
};

// One rank's place in it.
struct TreeLinks {
    TreeLinks(const RankMap& map, Rank rank, const TreeShape& shape);

    std::optional<Rank> parent;
    std::vector<Rank> children; // those on other nodes first
};

// The quicker of a chain and a binary tree of nodes, for a pipeline of that many pieces.
std::size_t pipeline_fan_out(Node nodes, std::size_t pieces);

// For a single small message.
constexpr std::size_t kSmallFanOutAcross = 4;
constexpr std::size_t kSmallFanOutWithin = 4;

} // namespace mpisecure
