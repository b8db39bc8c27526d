/** The library. Whatever is named here stays for good, so a type is here only if a program has to name it. */

export type { RowProblem, WriteResult } from '../base/contract/write-result.js';
export { type ErrorDetails, type ErrorType, TallyhouseError } from '../base/errors/tallyhouse-error.js';
export type { Logger } from '../base/host/host.js';
export type { Slot } from '../base/model/columns.js';
export { LatencyRecorder, type LatencyRecorderOptions } from '../base/observe/latency-recorder.js';
export type { LatencySamples, LatencySummary } from '../base/observe/latency-samples.js';
export type { Profile, ProfileStack } from '../base/observe/profile.js';
export { ThreadRecorder } from '../base/observe/thread-recorder.js';
export type { NewToken, TokenInfo } from '../db/access/results.js';
export type { TokenChanges, TokenRequest } from '../db/access/token-request.js';
export type { WriteOptions } from '../db/ingest/write-options.js';
export type { NamespaceChanges } from '../db/namespaces/namespace-changes.js';
export type { HoldInfo, NamespaceInfo, Stats } from '../db/namespaces/results.js';
export type { QueryResult } from '../db/query/collect-result.js';
export type { Format } from '../db/query/formats.js';
export type { QueryOptions, ResultStream, StreamOptions } from '../db/query/query-runner.js';
export type { QueryInfo } from '../db/query/results.js';
export type { ParameterValue, QueryParameters } from '../db/sql/parameters.js';
export type { ViewInfo } from '../db/views/operations.js';
export type { ViewDefinition } from '../db/views/view-definition.js';
export type { HistoryFilter } from '../features/alerts/alert-history.js';
export type { AlertDefinition, AlertInfo } from '../features/alerts/alert-rules.js';
export type { AlertEvent, FiringInfo } from '../features/alerts/results.js';
export type { BackfillRequest } from '../features/attach/attacher.js';
export type { AttachOptions } from '../features/attach/attachments.js';
export type { AttachmentDefinition } from '../features/attach/definition.js';
export type { AttachmentInfo, AttachResult, BackfillResult } from '../features/attach/results.js';
export type { Balance } from '../features/billing/balances/results.js';
export type { BillingChanges } from '../features/billing/billing-policy.js';
export type { GrantDefinition } from '../features/billing/credit/grants.js';
export type { GrantInfo } from '../features/billing/credit/results.js';
export type {
  CustomerChanges,
  CustomerDefinition,
  SubscriptionDefinition,
} from '../features/billing/customers/definitions.js';
export type { PreviewRequest } from '../features/billing/customers/operations.js';
export type { CloseRequest } from '../features/billing/job/billing-job.js';
export type { MeterDefinition } from '../features/billing/meters/meter-definition.js';
export type {
  MeterInfo,
  TopSubject,
  TopSubjects,
  UsageResult,
  UsageRow,
} from '../features/billing/meters/results.js';
export type { TopRequest } from '../features/billing/meters/top-subjects.js';
export type { UsageRequest } from '../features/billing/meters/usage.js';
export type { PlanDefinition } from '../features/billing/plans/plans.js';
export type {
  CustomerSearch,
  EventChoice,
  PeriodChoice,
  RevenueFilter,
  StatementSearch,
} from '../features/billing/reports/requests.js';
export type {
  Attention,
  AttentionItem,
  CustomerEvents,
  CustomerSummary,
  CustomerUsage,
  FoundCustomers,
  FoundDrafts,
  FoundStatements,
  MeterFailure,
  Revenue,
  StatementSummary,
} from '../features/billing/reports/results.js';
export type {
  BillingDay,
  BillingStatus,
  CustomerInfo,
  PlanInfo,
  RunInfo,
} from '../features/billing/results.js';
export type { StatementFilter } from '../features/billing/statements/closed-statements.js';
export type { CustomerPage } from '../features/billing/statements/drafts.js';
export type { OneOffDefinition, OneOffInfo } from '../features/billing/statements/one-offs.js';
export type { Preview } from '../features/billing/statements/preview.js';
export type { RepriceResult } from '../features/billing/statements/reprice.js';
export type { ResumeRequest } from '../features/billing/statements/resume.js';
export type { Statement, StatementLine } from '../features/billing/statements/statement.js';
export { statementsCsv } from '../features/billing/statements/statement-csv.js';
export { statementsHtml } from '../features/billing/statements/statement-html.js';
export type { InvoiceChoice, InvoiceFilter } from '../features/billing/stripe/operations.js';
export type { InvoiceInfo } from '../features/billing/stripe/results.js';
export type { UnbilledFilter } from '../features/billing/unbilled/operations.js';
export type { UnbilledReport, UnbilledUsage } from '../features/billing/unbilled/results.js';
export type { VoidInfo, VoidResult } from '../features/billing/voids/results.js';
export type { VoidRequest } from '../features/billing/voids/void-request.js';
export type { ProfileRequest } from '../features/monitoring/diagnosis/profile.js';
export type { DoctorFinding } from '../features/monitoring/diagnosis/results.js';
export type { Metrics } from '../features/monitoring/metrics.js';
export type { AssumedChange } from '../features/retention/change-preview.js';
export type { ErasureRequest } from '../features/retention/erasures.js';
export type { HoldRequest } from '../features/retention/holds.js';
export type {
  ChangePreview,
  Deletion,
  ErasureInfo,
  NamespaceStorage,
  StorageReport,
  SweepResult,
} from '../features/retention/results.js';
export type { AssumedPolicies } from '../features/retention/storage-policy.js';
export type { DeliveryInfo, WebhookInfo } from '../features/webhooks/results.js';
export type { WebhookDefinition } from '../features/webhooks/webhooks.js';
export { encodeBinaryBatch } from '../formats/binary/binary-format.js';
export type { BodyFormat } from '../formats/decode-batch.js';
export type { BackupOptions } from '../storage/backup/backup.js';
export type { SalvageResult } from '../storage/backup/salvage.js';
export { type Mark, type Marks, type MarksOptions, openMarks } from '../storage/dedup/open-marks.js';
export type {
  BackupResult,
  BackupSummary,
  MarksStats,
  RepairResult,
  Verification,
  VerifyProblem,
} from '../storage/results.js';
export type { Settings } from '../storage/settings.js';
export type { Limits, TokenLimits } from '../storage/state/limits.js';
export type { Configuration } from './apply/configuration.js';
export type { CustomerConfiguration } from './apply/customer-steps.js';
export type { ApplyResult, ConfigurationChange } from './apply/results.js';
export { restore, salvage, takeOver, verifyBackup } from './closed-stores.js';
export type { ColumnMends } from './columns/column-steps.js';
export type { ColumnRename, RenamedColumn } from './columns/operations.js';
export { type OpenOptions, open, type Tallyhouse } from './open.js';
export type { EventRow, Session } from './session.js';
