// Edits change only the text that they are about.
import { describe, expect, test } from 'vitest';
import { addNode, deleteNode, moveStep, renameChannel } from '../../console/src/builder/edits';
import { allBlocks, graphOf } from '../../console/src/builder/graph';
import { KINDS, STEPS } from '../../console/src/builder/kinds';
import { readTyped, showTyped } from '../../console/src/builder/typed';
import { valueAt } from '../../console/src/yaml/path';
import { Source } from '../../console/src/yaml/source';
import { insert, Refusal, remove, rename, set } from '../../console/src/yaml/splice';
import { patternFiles } from '../support/patterns.js';

const blockOf = (source, id) => allBlocks(graphOf(source.value)).get(id);

describe('set', () => {
  test.each([
    ['a:   1   # one\nb: 2\n', ['a'], 5, 'a:   5   # one\nb: 2\n'],
    ['a: {b: 1,  c: 2}\n', ['a', 'c'], 'x, y', 'a: {b: 1,  c: "x, y"}\n'],
    ['a: {b: 1}\n', ['a', 'c'], [1], 'a: {b: 1, c: [1]}\n'],
    ['a:\nb: 2', ['a'], 'x', 'a: x\nb: 2'],
    ['a: 1', ['b', 'c'], true, 'a: 1\nb:\n  c: true'],
    ['a: {} # none\nb: 1\n', ['a', 'c'], 'string', 'a: # none\n  c: string\nb: 1\n'],
    ['a: x\nb: 1\n', ['a'], 'one\ntwo', 'a: |-\n  one\n  two\nb: 1\n'],
    ['a: x # c\n', ['a'], 'one\ntwo', 'a: "one\\ntwo" # c\n'],
    ['a: |\n  one\n\nb: 1\n', ['a'], 'two', 'a: two\n\nb: 1\n'],
    ['a: [x, y] # c\n', ['a'], ['x', 'z', 'w'], 'a: [x, z, w] # c\n'],
    ['a: 1\n', ['a'], 'true', 'a: "true"\n'],
    ['a: 9007199254740993\nb: 1\n', [], { a: 9007199254740993n, b: 2 }, 'a: 9007199254740993\nb: 2\n'],
    ['a: &x {b: 1}\nc: *x\n', ['c', 'b'], 2, 'a: &x {b: 1}\nc:\n  b: 2\n'],
    ['a: &x {b: 1}\nc: *x\n', ['a', 'b'], 2, 'a: &x {b: 2}\nc: *x\n'],
    ['a: &x {b: 1}\nc:\n  <<: *x\n', ['c', 'b'], 2, 'a: &x {b: 1}\nc:\n  <<: *x\n  b: 2\n'],
    ['{\n\t"a": 1\n}', ['b'], { c: 'd' }, '{\n\t"a": 1,\n\t"b": {"c":"d"}\n}'],
    ['# nothing yet\n', ['name'], 'x', '# nothing yet\nname: x\n'],
  ])('%j at %j', (text, path, value, expected) => expect(set(new Source(text), path, value).text).toBe(expected));
});

describe('remove', () => {
  test.each([
    ['a: 1\n# about b\nb:\n  c: 2 # two\nd: 3\n', ['b'], 'a: 1\nd: 3\n'],
    ['a: 1\n\nb: 2\n\nc: 3\n', ['b'], 'a: 1\n\nc: 3\n'],
    ['- a: 1\n  b: 2\n', [0, 'a'], '- b: 2\n'],
    ['a: [1, 2, 3]\n', ['a', 2], 'a: [1, 2]\n'],
    ['a: [\n  1, # one\n  # two\n  2\n]\n', ['a', 0], 'a: [\n  # two\n  2\n]\n'],
    ['a: [\n  1, # one\n  # two\n  2 # too\n]\n', ['a', 1], 'a: [\n  1, # one\n]\n'],
    ['a: {b: 1, c: 2}\n', ['a', 'b'], 'a: {c: 2}\n'],
    ['a:\n  - x # gone\nb: 1\n', ['a', 0], 'a: []\nb: 1\n'],
  ])('%j at %j', (text, path, expected) => expect(remove(new Source(text), path).text).toBe(expected));

  test('refuses to remove an anchor that is in use', () => {
    expect(() => remove(new Source('a: &x 1\nb: *x\n'), ['a'])).toThrow(Refusal);
  });
});

test('a new first item goes above the comment of the old one', () => {
  expect(insert(new Source('a:\n- x\n# why\n- y\n'), ['a'], 1, { value: { b: 1, c: 2 } }).text).toBe(
    'a:\n- x\n- b: 1\n  c: 2\n# why\n- y\n',
  );
  expect(insert(new Source('a:\n  # why\n  - y\n'), ['a'], 0, { value: 'x' }).text).toBe('a:\n  - x\n  # why\n  - y\n');
});

test('rename keeps the value and refuses a name that is taken', () => {
  expect(rename(new Source('a: 1 # c\nb: 2\n'), ['a'], 'x: y').text).toBe('"x: y": 1 # c\nb: 2\n');
  expect(() => rename(new Source('a: 1\nb: 2\n'), ['a'], 'b')).toThrow('taken');
});

test('a step takes its comments along when it moves', () => {
  const source = new Source('steps:\n  - sleep: 1s\n  # why\n  - fail: no # how\n  - loop:\n      steps: []\n');
  const moved = moveStep(source, blockOf(source, '#/steps/1'), { list: ['steps', 2, 'loop', 'steps'], index: 0 });
  expect(moved.source.text).toBe(
    'steps:\n  - sleep: 1s\n  - loop:\n      steps:\n        # why\n        - fail: no # how\n',
  );
  expect(moved.select).toEqual(['steps', 1, 'loop', 'steps', 0]);
});

test('a move that has no room for a comment is refused', () => {
  const source = new Source('steps:\n  - sleep: 1s # why\n  - loop: {steps: [{sleep: 2s}]}\n');
  const slot = { list: ['steps', 1, 'loop', 'steps'], index: 0 };
  expect(() => moveStep(source, blockOf(source, '#/steps/0'), slot)).toThrow('would lose a comment');
});

test("a step whose anchor has a namesake stays, since an alias would take the other's value", () => {
  const source = new Source('steps:\n  - set: &v {a: 1}\n  - set: &v {a: 2}\n  - set: *v\n');
  const step = blockOf(source, '#/steps/1');
  expect(() => moveStep(source, step, { list: ['steps'], index: 0 })).toThrow('&v is defined more than once');
  expect(() => deleteNode(source, step)).toThrow('&v is defined more than once');
});

test.each(['1.0', '007', 'True', 'null'])('the case %s keeps its name, as it does in the daemon', (name) => {
  const source = new Source(`steps:\n  - switch:\n      cases:\n        ${name}:\n          - sleep: 1s\n`);
  const [step] = blockOf(source, '#/steps/0').children[0].children;
  expect(addNode(source, 'sleep', step).source.text).toBe(`${source.text}          - sleep: 5s\n`);
});

test('a step added to a one-stage pattern makes that stage the first step', () => {
  const source = new Source('name: a\nagents:\n  min: 3 # odd\noutput: $result\n');
  expect(addNode(source, 'sleep').source.text).toBe(
    'name: a\nsteps:\n  - id: main\n    agents:\n      min: 3 # odd\n  - sleep: 5s\noutput: $result\n',
  );
});

test('renaming a channel renames its uses', () => {
  const source = new Source('channels: {a: {}}\nsteps:\n  - recv: {channel: a}\n  - agents: {channels: [x, a]}\n');
  expect(renameChannel(source, 'a', 'b').source.text).toBe(
    'channels: {b: {}}\nsteps:\n  - recv: {channel: b}\n  - agents: {channels: [x, b]}\n',
  );
});

test.each(['5', 'true', 'null', '[a]', '"a"', '$5', '{{ $a }} b', 'a: b', 5, false, null, { a: '$b' }, ['a b', 1]])(
  'a box gives back the value %j that it shows',
  (value) => expect(readTyped(showTyped(value, { types: [] }), { types: [] })).toEqual(value),
);

describe.each(patternFiles().filter(({ text }) => /^steps:/m.test(text)))('in $name', ({ text }) => {
  const source = new Source(text);
  const blocks = [...allBlocks(graphOf(source.value)).values()];
  const steps = blocks.filter(({ kind }) => kind in STEPS);
  const comments = ({ text }) => text.match(/(?<=^|\s)# .*/gm)?.sort();

  test('a step can go in any place, and deleting it restores the text', () => {
    for (const block of blocks.filter(
      ({ after }) => after && !after.wrap && valueAt(source.value, after.list)?.length,
    )) {
      const added = addNode(source, 'fork', block);
      expect(valueAt(added.source.value, added.select)).toEqual(KINDS.fork.template);
      expect(deleteNode(added.source, { kind: 'fork', path: added.select }).source.text).toBe(text);
    }
  });

  test('a step can move to any other place, and no comment is lost', () => {
    for (const step of steps.filter(
      ({ path }) =>
        !/[&*]\w/.test(text.slice(source.trail(path).at(-1).entry.start, source.trail(path).at(-1).entry.end)),
    )) {
      for (const { after } of steps.filter(({ id }) => !id.startsWith(step.id) && !step.id.startsWith(id))) {
        const moved = moveStep(source, step, after);
        expect(valueAt(moved.source.value, moved.select)).toEqual(valueAt(source.value, step.path));
        expect(comments(moved.source)).toEqual(comments(source));
      }
    }
  });
});
