/* What the analysis of one module found: functions, blocks and edges, in flat arrays. */
#pragma once

#include "arch/instruction.h"
#include "arch/normalise.h"
#include "base/array.h"
#include "base/buffer.h"
#include "base/range.h"

enum block_flag {
    /*
     * Control can arrive other than by a direct jump, a direct call, a branch or falling in: at a
     * function's entry, the target of a table or a pointer, a landing pad, and the instruction
     * after any call or END_SYSTEM. Where in doubt it is set, because counts are derived from the
     * edges for every block that lacks it.
     */
    BLOCK_OPEN = 1 << 0,
    BLOCK_ENTRY = 1 << 1, /* a function, or a further entry to one, starts here */
    BLOCK_LANDING_PAD = 1 << 2,
    BLOCK_NOPS = 1 << 3,       /* nothing but nops that are fallen through */
    BLOCK_UNRESOLVED = 1 << 4, /* ends in an indirect jump whose targets are not known */
    /* The first byte lies inside another instruction or a relocation: it takes no breakpoint. */
    BLOCK_HIDDEN_START = 1 << 5,
    BLOCK_END_EMULATED = 1 << 6, /* the last instruction is safe to probe, and emulated */
    BLOCK_END_IMPORT = 1 << 7,   /* ends in a jump through the slot of another module's symbol */
    BLOCK_INFERRED = 1 << 8,     /* see enum evidence */
    BLOCK_GUESSED = 1 << 9,
    /* Part of a restartable sequence or its set-up: the kernel may take a thread out of it. */
    BLOCK_RESTARTABLE = 1 << 10,
};

/* No byte of such a block may be changed, and no instruction moved, by any engine. */
#define BLOCK_UNTOUCHABLE (BLOCK_GUESSED | BLOCK_RESTARTABLE)

/* Why a block is taken for code, from the strongest reason to the weakest. */
enum evidence {
    EVIDENCE_PROVEN,   /* the file says so, or control gets there from such a place */
    EVIDENCE_INFERRED, /* by signs that chance does not explain */
    EVIDENCE_GUESSED,  /* it only reads as code, and may be data */
};

struct block {
    uint64_t address;
    uint32_t size;
    uint32_t function;
    uint32_t first_edge;
    uint32_t instruction_count;
    /*
     * Offsets from `address`, or NO_ID: the first instruction that a uprobe handles rightly on
     * every kernel, and the first of those that the kernel emulates instead of stepping. Neither
     * lies inside another instruction or a relocation, nor is it shared with another block.
     */
    uint32_t first_safe, first_emulated;
    uint16_t flags;    /* enum block_flag */
    uint8_t end;       /* enum block_end */
    uint8_t last_size; /* of the last instruction */
    uint8_t condition; /* of END_BRANCH, for instruction_branch_is_taken() */
};

static inline enum evidence block_evidence(const struct block *block)
{
    return block->flags & BLOCK_GUESSED    ? EVIDENCE_GUESSED
           : block->flags & BLOCK_INFERRED ? EVIDENCE_INFERRED
                                           : EVIDENCE_PROVEN;
}

const char *evidence_name(enum evidence evidence);

/* The values are part of the file format. */
enum edge_kind {
    EDGE_FALL,   /* END_FALL, or a branch that is not taken */
    EDGE_JUMP,   /* a direct jump, tail calls included, or a branch that is taken */
    EDGE_CALL,   /* to the callee's first block */
    EDGE_RESUME, /* from a call or END_SYSTEM to the next instruction, if it can come back */
    EDGE_TABLE,  /* a resolved indirect jump; one edge for each distinct target, in table order */
    EDGE_UNWIND, /* from a call to its landing pad */
    EDGE_KINDS,
};

struct edge {
    uint32_t to;
    uint8_t kind; /* enum edge_kind */
};

enum function_flag {
    FUNCTION_NAMED = 1 << 0, /* the name is a symbol's; otherwise it is sub_ADDRESS */
    FUNCTION_NO_RETURN = 1 << 1,
    FUNCTION_IMPORT = 1 << 2, /* a PLT stub, named SYMBOL@plt */
};

/* Its blocks need not be adjacent: cold parts belong to it. Each block has one function. */
struct function {
    uint32_t entry; /* block */
    uint32_t name;  /* text, mangled */
    uint32_t flags; /* enum function_flag */
};

/* The values are part of the file format. */
enum reference_kind {
    REFERENCE_OPERAND, /* an instruction of the block names `address` */
    REFERENCE_SLOT,    /* the data at `address` is a pointer to the block */
    REFERENCE_KINDS,
};

/* A tie between a block and an address that is no edge, such as that of a string or an import. */
struct reference {
    uint64_t address;
    uint32_t block;
    uint32_t hash; /* of what is there, or 0 if nothing is known of it */
    uint8_t kind;  /* enum reference_kind */
};

struct source_line {
    uint32_t file; /* text */
    uint32_t line; /* 0 if not known */
};

struct graph {
    uint32_t analyser_version;
    uint64_t base, end;               /* the addresses that the file loads, from a page boundary */
    ARRAY(struct block) blocks;       /* by address, each address once */
    ARRAY(struct edge) edges;         /* by source block */
    ARRAY(struct function) functions; /* by entry address */
    ARRAY(struct range) unexplained;  /* executable bytes that are no block, padding or data */
    struct buffer texts;              /* zero-terminated strings; a text is an offset into it */

    /* Details: a recording has them, a bare analysis does not. */
    ARRAY(struct signature) signatures; /* empty, or one for each block */
    ARRAY(struct reference) references; /* by block */
    ARRAY(struct source_line) lines;    /* empty, or that of each block's first instruction */
    struct buffer line_table; /* all lines and source functions (binary/line_codec.h), or empty */

    /* The store's file form of this graph, kept to save encoding it again. It notices changes. */
    struct buffer encoded;
};

void graph_free(struct graph *graph);
DEFINE_AUTO(graph, graph_free)

/* The block that starts at `address`, or NO_ID. */
uint32_t graph_block_at(const struct graph *graph, uint64_t address);

/* The block that holds `address`, or NO_ID. Of overlapping blocks, the one that starts last. */
uint32_t graph_block_containing(const struct graph *graph, uint64_t address);

/* Where the first edge of that kind leads, or NO_ID. */
uint32_t graph_successor(const struct graph *graph, uint32_t block, enum edge_kind kind);

/* Whether the block before it has an EDGE_FALL to it. */
static inline bool graph_is_fallen_into(const struct graph *graph, uint32_t block)
{
    return block && graph_successor(graph, block - 1, EDGE_FALL) == block;
}

/* Stores a string and gives its text. */
MUST_CHECK struct error *graph_add_text(struct graph *graph, const char *string, uint32_t *text);

static inline const char *graph_text(const struct graph *graph, uint32_t text)
{
    return (const char *)graph->texts.bytes + text;
}

static inline const char *graph_function_name(const struct graph *graph, uint32_t function)
{
    return graph_text(graph, graph->functions.items[function].name);
}

/* One past the last edge that leaves `block`. */
static inline uint32_t graph_edges_end(const struct graph *graph, uint32_t block)
{
    return block + 1 < graph->blocks.count ? graph->blocks.items[block + 1].first_edge
                                           : graph->edges.count;
}

/* A graph may have no edges at all, and not even 0 may be added to a null pointer. */
static inline const struct edge *graph_edge(const struct graph *graph, uint32_t edge)
{
    return edge ? graph->edges.items + edge : graph->edges.items;
}

/* Sets `edge` to each edge that leaves `block`. */
#define FOR_EDGES(edge_, graph, block)                                                             \
    for (const struct edge *(edge_) = graph_edge(graph, (graph)->blocks.items[block].first_edge),  \
                           *edge_##_end = graph_edge(graph, graph_edges_end(graph, block));        \
         (edge_) != edge_##_end; (edge_)++)

/* Lists of ids, one list for each key: list `key` is members[start[key]] to members[start[key+1]].
 */
struct groups {
    uint32_t *start, *members;
};

void groups_free(struct groups *groups);

/* Each function's blocks, by address. */
MUST_CHECK struct error *graph_group_blocks(const struct graph *graph, struct groups *blocks);

/* Each block's predecessors, once for each edge whose kind is in the mask of 1 << kind. */
MUST_CHECK struct error *graph_group_predecessors(const struct graph *graph, unsigned kinds,
                                                  struct groups *predecessors);
