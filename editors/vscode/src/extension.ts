import { spawnSync } from "node:child_process";
import * as vscode from "vscode";

import { missing, Viewers } from "./viewers";

const program = (): string => vscode.workspace.getConfiguration("hetscope").get("path", "hetscope");

async function show(viewers: Viewers, command: string[], file: vscode.Uri | undefined): Promise<void> {
  if (!file) return;
  const progress = { location: vscode.ProgressLocation.Notification, title: "hetscope is reading it" };
  const address = await vscode.window.withProgress(progress, () => viewers.open(program(), command, file.fsPath));
  // From a remote workspace, this forwards the port too.
  await vscode.env.openExternal(vscode.Uri.parse(address));
}

async function ask(title: string, canSelectFolders: boolean): Promise<vscode.Uri | undefined> {
  return (await vscode.window.showOpenDialog({ title, canSelectFolders, canSelectFiles: !canSelectFolders }))?.[0];
}

async function chooseLane(): Promise<void> {
  const item = vscode.debug.activeStackItem;
  const frameId = item instanceof vscode.DebugStackFrame ? item.frameId : undefined;
  const validateInput = (text: string): string => (/^\s*\d+\s*$/.test(text) ? "" : "Give a number from 0 to 63.");
  const lane = await vscode.window.showInputBox({ prompt: "The lane to look at", validateInput });
  if (lane === undefined) return;
  const request = { expression: `lane ${lane}`, context: "repl", frameId };
  await vscode.debug.activeDebugSession?.customRequest("evaluate", request);
}

function adapter(session: vscode.DebugSession): vscode.DebugAdapterExecutable {
  // VS Code says nothing of an adapter that cannot be started.
  const { error } = spawnSync(program(), ["--version"]);
  if (error) throw missing(program(), error);
  return new vscode.DebugAdapterExecutable(program(), ["debug", "--dap"], { cwd: session.workspaceFolder?.uri.fsPath });
}

export function activate(context: vscode.ExtensionContext): void {
  const viewers = new Viewers();
  context.subscriptions.push(
    viewers,
    vscode.debug.registerDebugAdapterDescriptorFactory("hetscope", { createDebugAdapterDescriptor: adapter }),
    vscode.commands.registerCommand("hetscope.openTrace", async (file?: vscode.Uri) => {
      await show(viewers, ["view"], file ?? (await ask("A trace's folder", true)));
    }),
    vscode.commands.registerCommand("hetscope.analyseKernels", async (file?: vscode.Uri) => {
      const document = vscode.window.activeTextEditor?.document;
      const open = document?.uri.scheme === "file" ? document.uri : undefined;
      await show(viewers, ["kernel", "--view"], file ?? open ?? (await ask("GPU code or its source", false)));
    }),
    vscode.commands.registerCommand("hetscope.chooseLane", chooseLane),
  );
}
