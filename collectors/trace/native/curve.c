#include "curve.h"

#include "cache.h"

// A page's lines have neighbouring buckets, so that a stream seldom waits for one.
static uint32_t *link_to(Curve *curve, uint32_t line) {
    uint32_t *link = &curve->buckets[(line + hash_to(line / LINES_PER_PAGE, CURVE_HASH_BITS)) % (1 << CURVE_HASH_BITS)];
    while (*link && curve->nodes[*link].line != line)
        link = &curve->nodes[*link].next_in_bucket;
    return link;
}

static void take_out(Curve *curve, uint32_t at) {
    const CurveNode *node = &curve->nodes[at];
    curve->nodes[node->newer].older = node->older;
    curve->nodes[node->older].newer = node->newer;
}

// Each size below `rank` that is full passes its oldest line on to the next.
static void put_first(Curve *curve, uint32_t at, unsigned rank) {
    CurveNode *nodes = curve->nodes;
    nodes[at].newer = nodes[at].rank = 0;
    nodes[at].older = nodes[0].older;
    nodes[nodes[0].older].newer = at;
    nodes[0].older = at;
    for (unsigned smaller = 0; smaller < rank && curve->oldest[smaller]; smaller++) {
        nodes[curve->oldest[smaller]].rank = smaller + 1;
        curve->oldest[smaller] = nodes[curve->oldest[smaller]].newer;
    }
}

static void move_first(Curve *curve, uint32_t at) {
    unsigned rank = curve->nodes[at].rank;
    if (curve->oldest[rank] == at)
        curve->oldest[rank] = curve->nodes[at].newer;
    take_out(curve, at);
    put_first(curve, at, rank);
}

static uint32_t new_node(Curve *curve) {
    uint32_t at = ++curve->used;
    put_first(curve, at, CURVE_SIZES);
    for (unsigned rank = 0; rank < CURVE_SIZES; rank++)
        if (curve->used == curve_bytes(rank) / LINE_BYTES / CURVE_SAMPLING)
            curve->oldest[rank] = curve->nodes[0].newer;
    return at;
}

static uint32_t oldest_node(Curve *curve) {
    uint32_t at = curve->nodes[0].newer;
    *link_to(curve, curve->nodes[at].line) = curve->nodes[at].next_in_bucket;
    move_first(curve, at);
    curve->has_overflowed = true;
    return at;
}

unsigned curve_use(Curve *curve, uint32_t line) {
    uint32_t at = *link_to(curve, line);
    if (at) {
        unsigned rank = curve->nodes[at].rank;
        move_first(curve, at);
        return rank;
    }
    at = curve->used < CURVE_NODES ? new_node(curve) : oldest_node(curve);
    curve->nodes[at].line = line;
    curve->nodes[at].next_in_bucket = 0;
    *link_to(curve, line) = at;
    return CURVE_SIZES;
}
