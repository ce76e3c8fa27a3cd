const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

exports.activate = (context) => {
  const command = workspace.getConfiguration("nesy").get("command");
  const client = new LanguageClient("nesy", { command, args: ["lsp"] }, { documentSelector: ["kb"] });
  context.subscriptions.push(client);
  return client.start();
};
