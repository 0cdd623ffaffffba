// The JSON records that commands leave in their folders: the name of each, and of its format.
#pragma once

#define CAMPAIGN_FILE "campaign.json"
#define CAMPAIGN_FORMAT "assay-campaign"

// What a night or an array of shards meant to run, beside the folders of its parts.
#define PLAN_FILE "plan.json"
#define PLAN_FORMAT "assay-plan"

#define REPORT_FORMAT "assay-report"
#define VALIDATION_FORMAT "assay-validate"

#define JOURNAL_FILE "journal.jsonl"
#define JOURNAL_FORMAT "assay-validate-journal"

#define PACK_FILE "pack.json"
#define PACK_FORMAT "assay-pack"
#define PROBE_PACK_KEY "probed_graph" // only a pack of probes has it
