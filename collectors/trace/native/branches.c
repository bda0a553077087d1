#include "branches.h"

static void mispredict(Turn *turn, Machines owners, const Branch *branch, Feed feed) {
    Misprediction what = branch->kind == INDIRECT_BRANCH ? OF_TARGET : OF_DIRECTION;
    FOR_EACH(owner, owners) {
        tally(turn, column_of(owner, CONDITIONAL_MISSES + what), branch->block, 0, feed);
        if (RARELY(turn->noted))
            add_note(turn,
                     (Note){branch->when, 0, 1, trace->predictor_users[owner], MISPREDICTION, what, AT_BRANCH_BEFORE});
    }
}

void predict_branches(Turn *turn, Feed feed) {
    Predictor *predictor = &turn->core->predictor;
    const Machines owners = trace->predictor_owners;
    for (const Branch *branch = turn->branches, *end = branch + turn->branch_count; branch < end; branch++) {
        Machines wrong = owners;
        if (MOSTLY(branch->kind == UNBIASED_BRANCH))
            wrong = mispredict_direction(predictor, owners, branch->after, branch->target != branch->after);
        else if (branch->kind == INDIRECT_BRANCH && !mispredicts_target(predictor, branch->after, branch->target))
            wrong = 0;
        if (RARELY(wrong))
            mispredict(turn, wrong, branch, feed);
    }
    turn->branch_count = 0;
}
