"""Names that a runtime or a test runner supplies, and that a project may stop shadowing."""

import re

_GLOBAL = re.compile(
    r"""
    (web|moz)kit\w+|on[a-z]+|__\w+|[$_]|jQuery|arguments|undefined|globalThis|global|process|require
    |module|exports|console|window|self|document|navigator|location|history|screen|performance
    |crypto|fetch|caches|indexedDB|(local|session)Storage|customElements|scheduler|chrome|browser
    |(set|clear)(Timeout|Interval|Immediate)|queueMicrotask|structuredClone|reportError|atob|btoa
    |(request|cancel)(AnimationFrame|IdleCallback)|getComputedStyle|getSelection|matchMedia
    |(add|remove)EventListener|dispatchEvent|postMessage|importScripts|createImageBitmap
    |(en|de)codeURI(Component)?|(un)?escape|parse(Int|Float)|is(NaN|Finite|SecureContext)|eval
    |alert|confirm|prompt|open|close|print|focus|blur|stop|scroll\w*|(inner|outer)(Width|Height)
    |name|event|origin|parent|top|status|length|devicePixelRatio
    |[fx]?(describe|it|test)|suite|bench|context|expect(TypeOf)?|assert(Type)?|should|vi|vitest
    |jest|jasmine|spyOn|fail|cy|(before|after)(Each|All)?|setup|teardown|sinon|chai|page
    |define(Props|Emits|Expose|Options|Slots|Model)?|withDefaults
    |JSON|URL|CSS|JSX|GPU|NaN|Infinity|Intl
    """,
    re.VERBOSE,
)
# The platform has a thousand classes and types. These are their families.
_TYPE = re.compile(
    r"""
    (HTML|SVG|DOM|CSS|RTC|IDB|XML|URL|GPU|Web|Audio|Media|Text|File|Abort|Array|Async|Weak|Shared
    |Readable|Writable|Transform|Request|Response|Header|Body|Performance|Message|Crypto|Image
    |Canvas|Node|Event|Promise|Iter|Readonly|Property|Big|Uint|Int|Float|Data|Form|Scroll|Proxy)\w*
    |\w*(Event|Error|Exception|Element|Observer|Stream|Init|Listener|Channel|Worker|Constructor)
    |Object|Function|Boolean|Symbol|Number|Math|Date|String|RegExp|Map|Set|Proxy|Reflect|Atomics
    |Temporal|Generator|Buffer|Blob|Window|Document|Location|History|Storage|Range|Selection|Cache
    |Comment|Option|Notification|Navigator|Screen|Animation|Touch|Lock|Plugin|Report|Deno|Bun|React
    |Partial|Required|Record|Pick|Omit|Exclude|Extract|NonNullable|Parameters|ReturnType|Awaited
    |InstanceType|NoInfer|ThisType|Uppercase|Lowercase|Capitalize|Uncapitalize|Disposable|Cypress
    """,
    re.VERBOSE,
)


def may_be_global(name: str) -> bool:
    return bool(_GLOBAL.fullmatch(name) or _TYPE.fullmatch(name))
