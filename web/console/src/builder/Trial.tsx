// A trial run of the draft, from a form made from its input schema.
import { useMutation } from '@tanstack/react-query';
import { stringifyJson, type Client, type Run } from 'convene';
import { Play, X } from 'lucide-react';
import { useState } from 'react';
import { link } from '../route';
import { useRun } from '../runs/live';
import { useClient } from '../session';
import { readEntry } from '../ui/entry';
import { asText, duration, plural } from '../ui/format';
import { ErrorNotice, FailureNotice, Fields, IconButton, StatusPill } from '../ui/parts';
import { fieldsOf, isFields, itemsOf, valueAt, type Fields as Rules } from '../yaml/path';
import type { Source } from '../yaml/source';
import { set } from '../yaml/splice';

interface InputField {
  name: string;
  type: unknown;
  choices: unknown[];
  isRequired: boolean;
  hint: string;
}

/** A schema's keywords, looking through "this, or null". */
function rulesOf(schema: unknown): Rules {
  const rules = isFields(schema) ? schema : { type: schema };
  const [type, ...otherTypes] = [rules.type].flat().filter((name) => name !== 'null');
  const [branch, ...others] = itemsOf(rules.anyOf)
    .map(rulesOf)
    .filter((one) => one.type !== 'null');
  return { ...rules, ...(type !== undefined && !otherTypes.length && { type }), ...(!others.length && branch) };
}

function inputField([name, schema]: [string, unknown]): InputField {
  const rules = rulesOf(schema);
  const example = rules.default ?? itemsOf(rules.examples)[0];
  return {
    name,
    type: rules.type,
    choices: rules.type === 'boolean' ? [true, false] : itemsOf(rules.enum),
    isRequired: rules.required !== false && !('default' in rules),
    hint: example === undefined ? asText(rules.description ?? '') : asText(example),
  };
}

/**
 * The daemon runs only what it stores. So the draft is stored as a pre-release, which no ordinary range matches, and is
 * deleted as soon as the run has its own copy.
 */
async function startTrial(client: Client, source: Source, input: unknown): Promise<Run> {
  const name = asText(valueAt(source.value, ['name']));
  const version = `0.0.0-trial.${Date.now().toString(36)}`;
  const problems = await client.checkPattern(source.text);
  if (problems.length)
    throw new Error(`The pattern has ${plural(problems.length, 'problem')} to mend first: ${problems[0]?.message}`);
  await client.registerPattern(set(source, ['version'], version).text);
  try {
    return await client.startRun(name, input, { version, metadata: { trial: true } });
  } finally {
    await client.deletePattern(name, version);
  }
}

function Outcome({ id }: { id: string }) {
  const { data: run } = useRun(id);
  if (!run) return null;
  return (
    <div className="trial-outcome" role="status">
      <header>
        <StatusPill status={run.status} />
        <span className="muted">
          {plural(run.usage.calls, 'call')}
          {run.durationMs !== null && ` in ${duration(run.durationMs)}`}
        </span>
        <a href={link(['runs', id])}>Open the run</a>
      </header>
      {run.error && <FailureNotice failure={run.error} />}
      {run.status === 'completed' && <Fields value={run.output} />}
    </div>
  );
}

function Entry({
  field: { name, type, choices, isRequired, hint },
  typed,
  onType,
}: {
  field: InputField;
  typed: string;
  onType: (typed: string) => void;
}) {
  const common = {
    name,
    value: typed,
    required: isRequired,
    onChange: ({ target }: { target: { value: string } }) => onType(target.value),
  };
  const isNumber = type === 'number' || type === 'integer';
  const note = [!isRequired && 'optional', !choices.length && !isNumber && type !== 'string' && 'JSON']
    .filter(Boolean)
    .join(', ');
  return (
    <label className="trial-field">
      <span>
        {name} <span className="muted">{note}</span>
      </span>
      {choices.length ? (
        <select {...common}>
          <option value="">{hint}</option>
          {choices.map((choice) => (
            <option key={stringifyJson(choice)} value={stringifyJson(choice)}>
              {asText(choice)}
            </option>
          ))}
        </select>
      ) : isNumber ? (
        <input {...common} type="number" step={type === 'integer' ? 1 : 'any'} placeholder={hint} />
      ) : (
        <textarea {...common} className={type === 'string' ? '' : 'json'} placeholder={hint} />
      )}
    </label>
  );
}

/** It stays mounted while `hidden`, so that what was typed is there for the next try. */
export function Trial({
  source,
  pattern,
  hidden,
  onClose,
}: {
  source: Source;
  pattern: unknown;
  hidden: boolean;
  onClose: () => void;
}) {
  const client = useClient();
  const [typed, setTyped] = useState(new Map<string, string>());
  const declared = valueAt(pattern, ['input']);
  const fields = Object.entries(declared ? fieldsOf(declared) : { input: { required: false } }).map(inputField);
  const {
    mutate,
    data: run,
    error,
    isPending,
  } = useMutation({
    mutationFn() {
      const input = Object.fromEntries(
        fields
          .filter(({ name }) => typed.get(name))
          .map(({ name, type, choices }) => [
            name,
            readEntry(name, typed.get(name) ?? '', type === 'string' && !choices.length ? 'text' : 'json'),
          ]),
      );
      return startTrial(client, source, declared ? input : input.input);
    },
  });
  return (
    <section className="panel" aria-label="Trial run" hidden={hidden}>
      <header>
        <span className="glyph decide">
          <Play size={14} />
        </span>
        <h2>Trial run</h2>
        <IconButton icon={X} label="Close the trial" onClick={onClose} />
      </header>
      <form
        className="body form"
        onSubmit={(event) => {
          event.preventDefault();
          mutate();
        }}
      >
        {fields.map((field) => (
          <Entry
            key={field.name}
            field={field}
            typed={typed.get(field.name) ?? ''}
            onType={(text) => setTyped(new Map(typed).set(field.name, text))}
          />
        ))}
        <footer>
          <span className="muted">Calls your real agents. Publishes nothing.</span>
          <button className="primary" disabled={isPending}>
            Run
          </button>
        </footer>
        <ErrorNotice error={error} />
        {run && <Outcome id={run.id} />}
      </form>
    </section>
  );
}
