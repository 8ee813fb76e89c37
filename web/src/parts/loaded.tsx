import type { ComponentChildren, JSX } from "preact";
import type { Progress } from "../answers";
import type { Answer } from "../data";

export function Working({ progress }: { progress: Progress }): JSX.Element {
  return (
    <label class="working">
      {progress.stage}
      <progress value={progress.done} />
    </label>
  );
}

/** Shows an answer, with its progress until it is there. One that is out of date is dimmed. */
export function Loaded<T>({
  answer,
  children,
}: {
  answer: Answer<T>;
  children: (value: T) => ComponentChildren;
}): JSX.Element {
  return (
    <>
      {answer.progress && !answer.isCurrent && <Working progress={answer.progress} />}
      {answer.value !== undefined && (
        <div class="loaded" aria-busy={!answer.isCurrent}>
          {children(answer.value)}
        </div>
      )}
    </>
  );
}
