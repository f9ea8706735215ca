// The patterns that the daemon has, and this browser's drafts.
import { FileUp, Plus, Trash2, Workflow } from 'lucide-react';
import { useRef, useState } from 'react';
import { draftKeys, dropDraft, editable, storedDraft, storeDraft } from '../builder/draft';
import { usePatterns } from '../queries';
import { go, link, useTitle } from '../route';
import { moment } from '../ui/format';
import { Card, Empty, ErrorNotice, IconButton, Notice, Paged, Pending } from '../ui/parts';

/** A draft of a stored pattern has the key `name@version`; any other, the time when it was begun. */
const newDraftKey = () => String(Date.now());

async function openFile(file: File) {
  // Unlike File.text(), this keeps a byte order mark and refuses other encodings.
  const decoder = new TextDecoder('utf-8', { ignoreBOM: true, fatal: true });
  const bytes = await file.arrayBuffer();
  let original: string;
  try {
    original = decoder.decode(bytes);
  } catch (cause) {
    throw new Error(`${file.name} is not UTF-8 text. Save it as UTF-8 and open it again.`, { cause });
  }
  const key = newDraftKey();
  storeDraft(key, { original, text: editable(original), loose: [] });
  go(link(['drafts', key]));
}

function Drafts() {
  const [keys, setKeys] = useState(draftKeys);
  if (!keys.length) return null;
  const discard = (key: string, title: string) => {
    if (!confirm(`Discard the draft of ${title}?`)) return;
    dropDraft(key);
    setKeys(draftKeys());
  };
  return (
    <Card title="Drafts in this browser">
      <ul className="drafts">
        {keys.map((key) => {
          const [name = '', version] = key.split('@');
          const title = version
            ? name
            : (/^\s*"?name"?:\s*["']?([\w-]+)/m.exec(storedDraft(key)?.text ?? '')?.[1] ?? 'Unnamed');
          return (
            <li key={key}>
              <a href={version ? link(['patterns', name], { version }) : link(['drafts', key])}>{title}</a>
              <span className="muted">
                {version ? `changes to ${version}` : Number(key) ? `begun ${moment(Number(key))}` : 'new'}
              </span>
              <IconButton icon={Trash2} label={`Discard the draft of ${title}`} onClick={() => discard(key, title)} />
            </li>
          );
        })}
      </ul>
    </Card>
  );
}

function Stored({ search }: { search: string }) {
  const { data, error } = usePatterns();
  if (!data) return <Pending error={error} />;
  const found = data.patterns.filter(({ name, description }) =>
    `${name} ${description ?? ''}`.toLowerCase().includes(search),
  );
  return (
    <>
      {data.errors.map(({ file, line, column, message }, index) => (
        <Notice key={index} tone="waiting" title={[file, line, column].filter(Boolean).join(':')}>
          {message}
        </Notice>
      ))}
      {!data.patterns.length ? (
        <Empty icon={Workflow} title="No patterns yet">
          <p>Build one here, or put a YAML file in the daemon's patterns folder.</p>
        </Empty>
      ) : !found.length ? (
        <Empty icon={Workflow} title="No patterns match" />
      ) : (
        <div className="card">
          <Paged items={found} size={200}>
            {(shown) => (
              <table>
                <thead>
                  <tr>
                    <th>Pattern</th>
                    <th>Versions</th>
                    <th>Source</th>
                    <th>Runs</th>
                  </tr>
                </thead>
                <tbody>
                  {shown.map(({ name, version, versions, description, source }) => (
                    <tr key={name}>
                      <th scope="row">
                        <a href={link(['patterns', name], { version })}>{name}</a>
                        <p className="muted">{description}</p>
                      </th>
                      <td>
                        {versions.map((one) => (
                          <a className="tag" key={one} href={link(['patterns', name], { version: one })}>
                            {one}
                          </a>
                        ))}
                      </td>
                      <td className="muted">{source === 'file' ? 'File' : 'Published'}</td>
                      <td className="tight">
                        <a href={link(['runs'], { pattern: name })} aria-label={`Show runs of ${name}`}>
                          Show runs
                        </a>
                      </td>
                    </tr>
                  ))}
                </tbody>
              </table>
            )}
          </Paged>
        </div>
      )}
    </>
  );
}

export function Patterns() {
  useTitle('Patterns');
  const picker = useRef<HTMLInputElement>(null);
  const [search, setSearch] = useState('');
  const [error, setError] = useState<Error | null>(null);
  return (
    <div className="page">
      <header>
        <h1>Patterns</h1>
        <div className="actions">
          <input
            type="search"
            aria-label="Search the patterns"
            placeholder="Search"
            value={search}
            onChange={({ target }) => setSearch(target.value)}
          />
          <input
            ref={picker}
            type="file"
            hidden
            accept=".yaml,.yml,.json"
            onChange={({ target: { files } }) => files?.[0] && void openFile(files[0]).catch(setError)}
          />
          <button onClick={() => picker.current?.click()}>
            <FileUp size={15} />
            Open a file
          </button>
          <button className="primary" onClick={() => go(link(['drafts', newDraftKey()]))}>
            <Plus size={15} />
            New pattern
          </button>
        </div>
      </header>
      <ErrorNotice error={error} />
      <Drafts />
      <Stored search={search.trim().toLowerCase()} />
    </div>
  );
}
