import type { Decision, ProposedCall, Ruling } from '../../gate/decision.ts';
import { provenanceOf } from '../../recordings/provenance.ts';
import { turnsOfRun } from '../../sessions/memory.ts';
import type { LogName } from '../../store/store.ts';
import { type JournalEvent, type JournalRecord, journalEntry } from '../../telemetry/journal.ts';
import type { Exchange } from './exchange.ts';

/** Stands for a reply as a whole. */
const NO_CALL: ProposedCall = { name: '', arguments: {} };

type Clues = Pick<JournalRecord, 'provenance' | 'inherited'>;
type Details = Clues & Pick<JournalRecord, 'call' | 'spends' | 'repairs' | 'observed' | 'approval' | 'by' | 'note'>;

/** A journal entry, for the transaction that makes it true. */
export function entryFor(
  exchange: Exchange,
  event: JournalEvent,
  call: ProposedCall,
  { verdict, reason, message, rule, cause }: Ruling,
  details: Details = {},
): [LogName, string] {
  return journalEntry({
    time: new Date(exchange.services.store.now()).toISOString(),
    event,
    tenant: exchange.tenant.name,
    session: exchange.session.name,
    run: exchange.run.name,
    model: exchange.conversation.model,
    tool: call.name,
    arguments: call.arguments,
    effect: call.effect,
    verdict,
    reason,
    message: cause ? `${cause} (${message})` : message,
    rule,
    call: details.call,
    spends: details.spends,
    repairs: details.repairs,
    observed: details.observed,
    approval: details.approval,
    by: details.by,
    note: details.note,
    provenance: details.provenance,
    inherited: details.inherited,
  });
}

/** What `tollcall init` needs to know of a call, if the policy has no entry for its tool. */
export function cluesOf(exchange: Exchange, call: ProposedCall): Clues | undefined {
  const { policy, session, messages, history } = exchange;
  if (policy.tool(call.name)) return undefined;
  const inherited = session.isNew ? turnsOfRun(messages, history).flat().length : 0;
  return { provenance: provenanceOf(call, () => exchange.situation(true)), inherited: inherited || undefined };
}

/** A name in the policy is its own label. One that only the request knows takes one of a bounded number. */
export function toolLabel({ policy, services, conversation }: Exchange, name: string): string {
  const key = policy.tool(name)?.key;
  if (name === '' || key === name) return name;
  const offered = conversation.tools.some((tool) => tool.function.name === name);
  return offered ? services.metrics.toolLabel(name) : (key ?? 'unknown');
}

export function count(exchange: Exchange, name: string, { verdict, reason, rule }: Ruling, observed = false): void {
  const { metrics } = exchange.services;
  const tenant = exchange.tenant.name;
  const tool = toolLabel(exchange, name);
  metrics.calls.inc({ tenant, tool, verdict, reason });
  if (observed) metrics.observed.inc({ tenant, tool, verdict });
  exchange.trace?.verdict(tool, { verdict, reason, rule }, observed);
}

/** Counts a refusal, and journals it with the next commit. Unless `enforced`, it was only observed. */
export function recordRefusal(
  exchange: Exchange,
  refusal: Ruling & Partial<Decision>,
  enforced = true,
  details?: Details,
): void {
  const call = refusal.call ?? NO_CALL;
  count(exchange, call.name, refusal, !enforced);
  const entry = entryFor(exchange, 'refused', call, refusal, enforced ? details : { observed: true });
  exchange.defer({ appends: [entry] });
}
