/* Tells the scheduler how much memory is left: the more often, the less that is. */
#ifndef PIPELINE_SURVEY_H
#define PIPELINE_SURVEY_H

#include "master/pipeline/pipeline.h"

void survey_start(struct pipeline *p);
void survey_take(struct pipeline *p);
void survey_take_if_due(struct pipeline *p);

/* What one more fork of the snapshot takes. Takes NULL too. */
struct amounts survey_weigh(const struct snapshot *snapshot);

#endif
