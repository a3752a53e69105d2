-- README.md lies one folder above index.ipynb, so its relative links and pictures need "nbs/" in front.
if not quarto.doc.is_format("gfm") then
  return {}
end

local function from_root(path)
  return (path:match("^%a+:") or path:match("^#")) and path or "nbs/" .. path
end

function Link(link)
  link.target = from_root(link.target)
  return link
end

function Image(image)
  return pandoc.Image(image.attributes["fig-alt"] or image.caption, from_root(image.src))
end
