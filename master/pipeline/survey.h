/* Tells the scheduler how much memory is left: the more often, the less that is. */
#ifndef PIPELINE_SURVEY_H
#define PIPELINE_SURVEY_H

#include "master/pipeline/pipeline.h"

void survey_start(struct pipeline *p);
void survey_take(struct pipeline *p);

/* Or if one is due in any case; but not if they come to cost much. Returns when the next is due. */
uint64_t survey_take_if_older(struct pipeline *p, uint64_t age_ns);

/* What one more fork of the snapshot takes. Takes NULL too. */
struct amounts survey_weigh(const struct snapshot *snapshot);

#endif
